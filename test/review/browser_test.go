//go:build full && linux

package review_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var screenshots = flag.String("screenshots", "", "a directory in which to save pictures of the report")

// browser is one tab of Chromium, driven by the DevTools protocol over pipes.
type browser struct {
	t       testing.TB
	send    *os.File
	receive *bufio.Reader
	lastID  int
	session string
	// requests has the address of all that the tab has asked for.
	requests []string
	loaded   bool
}

func startBrowser(t testing.TB) *browser {
	commands, send, errCommands := os.Pipe()
	receive, replies, errReplies := os.Pipe()
	if errCommands != nil || errReplies != nil {
		t.Fatal(errCommands, errReplies)
	}
	dir := testenv.ShortDir(t)
	// It resolves no name, so it contacts nobody. Its own sandbox does not start as root.
	cmd := exec.Command(testenv.Need(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe",
		"--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+dir, "about:blank")
	cmd.ExtraFiles, cmd.Env = []*os.File{commands, replies}, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = commands.Close(), replies.Close()
	t.Cleanup(func() {
		_ = send.Close() // which ends it
		watchdog := time.AfterFunc(testenv.Patience, func() { _ = cmd.Process.Kill() })
		_, _, _ = cmd.Wait(), watchdog.Stop(), receive.Close()
	})
	_ = receive.SetReadDeadline(time.Now().Add(10 * time.Minute))
	b := &browser{t: t, send: send, receive: bufio.NewReader(receive)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", args{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", args{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call("Page.enable", args{}, nil)
	b.call("Network.enable", args{}, nil)
	b.resize(1280, 900)
	return b
}

type message struct {
	ID     int
	Method string
	Params struct{ Request struct{ URL string } }
	Result json.RawMessage
	Error  json.RawMessage
}

func (b *browser) next() (m message) {
	b.t.Helper()
	data, err := b.receive.ReadBytes(0)
	if err != nil {
		b.t.Fatal("Chromium:", err)
	}
	_ = json.Unmarshal(bytes.TrimSuffix(data, []byte{0}), &m) // other events have other parameters
	switch m.Method {
	case "Network.requestWillBeSent":
		b.requests = append(b.requests, m.Params.Request.URL)
	case "Page.loadEventFired":
		b.loaded = true
	}
	return m
}

func (b *browser) call(method string, params args, result any) {
	b.t.Helper()
	b.lastID++
	request := args{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	data, _ := json.Marshal(request)
	if _, err := b.send.Write(append(data, 0)); err != nil {
		b.t.Fatal(err)
	}
	m := b.next()
	for m.ID != b.lastID {
		m = b.next()
	}
	if m.Error != nil || result != nil && json.Unmarshal(m.Result, result) != nil {
		b.t.Fatalf("%s: %s %.500s", method, m.Error, m.Result)
	}
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", args{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// open returns once the page has been drawn.
func (b *browser) open(path string) {
	b.loaded, b.requests = false, nil
	b.call("Page.navigate", args{"url": "file://" + path}, nil)
	for !b.loaded {
		b.next()
	}
	b.call("Page.captureScreenshot", args{}, nil)
}

func (b *browser) evaluate(expression string) string {
	b.t.Helper()
	var reply struct {
		Result struct{ Value, Description string }
	}
	b.call("Runtime.evaluate", args{"expression": "String(" + expression + ")"}, &reply)
	return reply.Result.Value + reply.Result.Description
}

func (b *browser) click(selector string) {
	b.evaluate(`document.querySelector('` + selector + `').click()`)
}

func (b *browser) visibleRows() string {
	return b.evaluate(`[...document.querySelectorAll('details')].filter(d => getComputedStyle(d).display != 'none').length`)
}

func (b *browser) save(name string) {
	if *screenshots == "" {
		return
	}
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", args{}, &picture)
	if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), picture.Data, 0o644); err != nil {
		b.t.Fatal(err)
	}
}

func TestTheReportInChromium(t *testing.T) {
	a, b := work(t), startBrowser(t)
	page := filepath.Join(a.env.Dir, "report.html")
	a.cli("report", "--output", page)
	b.call("Page.setBypassCSP", args{"enabled": true}, nil) // so that the escaping is tested, and not the policy behind it
	b.open(page)
	b.save("report")
	e2e.Equal(t, "the title", b.evaluate("document.title"), "work · tmux-mcp report")
	e2e.Equal(t, "the requests", b.requests, []string{"file://" + page})
	e2e.Equal(t, "the colour of FAIL", b.evaluate(`getComputedStyle([...document.querySelectorAll('.output span')].find(s => s.textContent == 'FAIL')).color`), "rgb(214, 69, 69)")

	const text = "document.body.innerText"
	e2e.Contains(t, b.evaluate(text), "want 5") // a failure is open from the start
	lacks(t, b.evaluate(text), "return a + b")
	b.click(".changed summary")
	e2e.Contains(t, b.evaluate(text), "+\treturn a + b;")

	b.click("label[for=failures]")
	e2e.Equal(t, "the failures", b.visibleRows(), "2")
	b.click("label[for=all]")
	b.evaluate(`document.querySelectorAll('details').forEach(d => d.open = true)`)
	e2e.Contains(t, b.evaluate("document.body.textContent"), markup) // innerText lacks the rows that are not drawn yet
	b.call("Emulation.setEmulatedMedia", args{"features": []args{{"name": "prefers-color-scheme", "value": "dark"}}}, nil)
	b.resize(1280, 2200)
	b.save("open-dark")
	b.resize(420, 1400)
	b.save("narrow")
	e2e.Equal(t, "it scrolls sideways", b.evaluate("document.documentElement.scrollWidth > innerWidth"), "false")
}

// manyCommands copies a real run's log and records until it has that many commands, each with forty coloured lines.
func manyCommands(t testing.TB, count int) *e2e.Env {
	env := e2e.NewEnv(t)
	env.Write("noisy", `for i in $(seq 40); do printf '\033[32mok\033[m  example.test/package/number%d\t0.%ds\n' $i $i; done`)
	ran := e2e.Call[command](env.Start(), "run", args{"command": "sh noisy"})
	files := cmdlog.Files{Events: cmdlog.File{Path: filepath.Join(env.State, "events.log")}}
	entries, err := files.Read(func(cmdlog.Entry) bool { return true })
	stored, _ := filepath.Glob(filepath.Join(env.State, "commands", ran.ID+".*"))
	if err != nil || len(entries) != 2 || len(stored) != 3 {
		t.Fatalf("the log has %v (%v), and the records are %q", entries, err, stored)
	}
	log := cmdlog.New(files, cmdlog.Origin{})
	for i := 1; i < count; i++ {
		id := fmt.Sprintf("cmd_%012d", i)
		for _, path := range stored {
			env.Write(strings.Replace(path, ran.ID, id, 1), strings.ReplaceAll(env.Read(path), ran.ID, id))
		}
		for _, e := range entries {
			e.CommandID, e.Time = id, e.Time.Add(time.Duration(i)*time.Second+time.Duration(i*i)*time.Millisecond/10)
			if e.Event == cmdlog.OK && i%500 == 0 {
				e.Event, e.ExitCode = cmdlog.Fail, new(1)
			}
			log.Record(e)
		}
	}
	return env
}

func TestAReportOfTenThousandCommandsInChromium(t *testing.T) {
	env, b := manyCommands(t, 10_000), startBrowser(t)
	page := filepath.Join(env.Dir, "report.html")
	e2e.Equal(t, "the outcome", env.Run("report", "--output", page), e2e.Outcome{})
	if size := len(env.Read(page)); size > 32<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	b.open(page)
	b.save("large")
	e2e.Equal(t, "the rows", b.visibleRows(), "10000")
	e2e.Equal(t, "a distant row is laid out", b.evaluate(`document.querySelector('#e5000').checkVisibility({contentVisibilityAuto: true})`), "false")
	b.click("label[for=failures]")
	e2e.Equal(t, "the failures", b.visibleRows(), "19")
}

func BenchmarkReportOfTenThousandCommands(b *testing.B) {
	env := manyCommands(b, 10_000)
	page := filepath.Join(env.Dir, "report.html")
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			env.Run("report", "--output", page)
		}
		b.ReportMetric(float64(len(env.Read(page)))/(1<<20), "MB")
	})
	b.Run("open", func(b *testing.B) {
		tab := startBrowser(b)
		for b.Loop() {
			tab.open(page)
		}
	})
}
