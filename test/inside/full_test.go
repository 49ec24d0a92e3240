//go:build full

package inside

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// withProgram links a program of this machine into the home.
func (w *world) withProgram(program string) {
	w.t.Helper()
	w.must(`ln -s ` + testenv.Need(w.t, program) + ` ~/bin/`)
}

const (
	npmPackage = `mkdir package; echo '{"name":"greet","version":"1.0.0","bin":"cli.js"}' >package/package.json
		printf '#!/usr/bin/env node\nconsole.log("hello")\n' >package/cli.js; chmod +x package/cli.js; tar czf greet.tgz package; `
	wheel = `info=greet-1.0.dist-info; mkdir $info; echo 'def main(): print("hello")' >greet.py
		printf 'Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n' >$info/METADATA; : >$info/RECORD
		printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
		printf '[console_scripts]\ngreet = greet:main\n' >$info/entry_points.txt
		python3 -m zipfile -c greet-1.0-py3-none-any.whl greet.py $info; rm greet.py; export PIP_NO_INDEX=1; `
)

func TestInstallingForOneself(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		for program, install := range map[string]string{
			"pnpm": npmPackage + `pnpm add --global --offline $PWD/greet.tgz`,
			"yarn": npmPackage + `echo '{"name":"own"}' >package.json; yarn link && yarn global add --offline file:$PWD/greet.tgz`,
			"pip":  wheel + `python3 -m pip install --user --break-system-packages *.whl`,
			"pipx": wheel + `PIP_FIND_LINKS=$(echo $(dirname $(readlink -f $(which pipx)))/../lib/python3.??/ensurepip/_bundled) pipx install ./*.whl`,
			"uv":   wheel + `uv tool install --offline *.whl`,
			"go":   `go mod init greet; echo 'package main; func main() { println("hello") }' >main.go; go install`,
			"cargo": `cargo init --name greet --vcs none; echo 'fn main() { println!("hello") }' >src/main.rs
				cargo install --offline --path .`,
		} {
			t.Run(program, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, s, `mkdir work`, "work")
				if program != "pip" && program != "go" {
					w.withProgram(program)
				}
				if program == "cargo" {
					w.withProgram("rustc")
				}
				w.prints(`{ `+install+`; } >~/log 2>&1 || cat ~/log; greet`, "hello")
				w.holdsNoSecret()
			})
		}
	})
}

func TestSettingsOfRealManagers(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkdir work`, "work")
		for _, program := range []string{"pnpm", "yarn", "uv", "cargo"} {
			w.withProgram(program)
		}
		for _, script := range []string{
			`pnpm config get @corp:registry`, `yarn config get save-prefix`, `python3 -m pip config get global.timeout`,
			`uv pip list --show-settings | grep -A1 -m1 downloads:`, `cargo --list | grep alias`,
		} {
			w.prints(script, w.must(script))
		}
	})
}

func TestMiseChoosesTheSameVersion(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkdir work`, "work", "MISE_OFFLINE=1")
		w.withProgram("mise")
		w.must(`for version in 18.0.0 22.0.0; do
				bin=~/.local/share/mise/installs/node/$version/bin; mkdir -p $bin; printf '#!/bin/sh\necho v%s\n' $version >$bin/node; chmod +x $bin/node
			done
			mkdir ~/.config/mise; printf '[tools]\nnode = "22.0.0"\n[env]\nKEY = "planted"\n' >~/.config/mise/config.toml; mise reshim`)
		w.export("PATH=~/.local/share/mise/shims:" + w.must(`echo "${PATH//$HOME/\~}"`))
		w.prints(`node --version`, "v22.0.0")
		w.prints(`echo node 18.0.0 >.tool-versions; node --version`, "v18.0.0")
		w.holdsNoSecret()
	})
}
