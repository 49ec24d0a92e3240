package appliance

import (
	"strings"
	"testing"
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
