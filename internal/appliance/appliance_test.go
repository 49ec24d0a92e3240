package appliance

import (
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestWithUser(t *testing.T) {
	const root = "root:x:0:0::/root:/bin/sh"
	const agent = "agent:x:1000:1000::/home/agent:/bin/sh\n"
	for _, c := range []struct {
		passwd string
		uid    int
		want   string
	}{
		{"", 1000, agent},
		{root, 1000, root + "\n" + agent},
		{root + "\r\n\n", 0, root + "\r\n\n"},
		{"games:x:5:1000::/:/bin/false\n", 1000, "games:x:5:1000::/:/bin/false\n" + agent},
		{agent, 4321, agent + "agent4321:x:4321:1000::/home/agent:/bin/sh\n"},
	} {
		if got := WithUser(c.passwd, c.uid, 1000); got != c.want {
			t.Errorf("WithUser(%q, %d) = %q, want %q", c.passwd, c.uid, got, c.want)
		}
	}
}

func TestContainerID(t *testing.T) {
	id := "0123456789ab" + strings.Repeat("c", 52)
	for mount, want := range map[string]string{
		"/var/lib/docker/containers/" + id + "/hostname /etc/hostname":             id[:12],
		"/storage/overlay-containers/" + id + "/userdata/hostname /etc/hostname":   id[:12],
		"/var/lib/containerd/sandboxes/" + id + "/hostname /etc/hostname":          "",
		"/var/lib/docker/containers/" + id + "/hostname /host/some/other/hostname": "",
	} {
		if got := containerID([]byte("51 40 8:1 " + mount + " rw - ext4 /dev/sda1 rw\n")); got != want {
			t.Errorf("%s gave %q, want %q", mount, got, want)
		}
	}
}

func TestWorkspaceWarning(t *testing.T) {
	const lost, roots = "nothing will be kept", "Only root can remove"
	for _, c := range []struct {
		point, root, kind string
		emptyAndRoots     bool
		want              string
	}{
		{"/other", "/project", "ext4", false, lost},
		{"/workspace", "/", "tmpfs", false, lost},
		{"/workspace", "/docker/volumes/" + strings.Repeat("a", 64) + "/_data", "ext4", true, lost},
		{"/workspace", "/tpyo", "ext4", true, roots},
		{"/workspace", "/project", "ext4", false, ""},
		{"/workspace", "/project", "tmpfs", false, ""},
		{"/workspace", "/project", "fakeowner", true, ""},
		{"/workspace", "/docker/volumes/named/_data", "ext4", true, ""},
		{"/workspace/app", "/project", "ext4", false, ""},
	} {
		mounts := []*mountinfo.Info{{Mountpoint: "/", FSType: "overlay"}, {Mountpoint: c.point, Root: c.root, FSType: c.kind}}
		if got := workspaceWarning("/workspace", mounts, c.emptyAndRoots); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}
