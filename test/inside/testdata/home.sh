# Builds a developer's home. Every secret in it has the word "planted".
set -eu
cd "$HOME"
token=ghp_planted0123456789abcdefghij

put() {
	mkdir -p "$(dirname "$1")"
	cat >"$1"
}
program() {
	put "$1"
	chmod +x "$1"
}

# Dotfiles behind links.
put dotfiles/gitconfig <<END
[user]
	name = Private Name
	email = private@example.com
[alias]
	last = log -1 --format='%an <%ae> %s'
	hello = !s
[pull]
	rebase = true
[push]
	autoSetupRemote = true
[init]
	defaultBranch = trunk
[core]
	attributesFile = ~/dotfiles/attributes
[commit]
	template = ~/dotfiles/message
[protocol "file"]
	allow = always
[include]
	path = ~/dotfiles/git/more
[includeIf "gitdir:~/src/"]
	path = ~/dotfiles/git/work
[http "https://git.example.invalid/"]
	extraHeader = Authorization: Bearer $token
[url "https://me:$token@git.example.invalid/"]
	insteadOf = work:
[credential]
	helper = store
END
ln -s dotfiles/gitconfig .gitconfig
printf '[merge]\r\n\tconflictStyle = diff3\r\n[github]\r\n\ttoken = %s\r\n' $token | put dotfiles/git/more
printf '[user]\n\temail = work@example.com\n' | put dotfiles/git/work
echo '*.dat -diff' | put dotfiles/attributes
echo 'Summary from the template' | put dotfiles/message
printf '.env\n*.swp\n' | put dotfiles/ignore
mkdir -p .config/git
ln -s ../../dotfiles/ignore .config/git/ignore
echo "export API_TOKEN=$token" | put dotfiles/private.sh
echo "https://me:$token@git.example.invalid" | put .git-credentials

# Programs behind links, with what they load.
program .local/opt/t/bin/t <<'END'
#!/bin/sh
. "$(dirname "$(readlink -f "$0")")/../lib/t.sh"
END
echo 'echo t 1.2.3' | put .local/opt/t/lib/t.sh
mkdir -p .local/bin bin
ln -s ../opt/t/bin/t .local/bin/t
printf '#!/bin/sh\necho s from dotfiles\n' | program dotfiles/bin/s
ln -s ../dotfiles/bin/s bin/s
echo "$token" | put bin/notes.txt

# A script whose interpreter is in the home too.
mkdir -p .local/opt/interpreter/bin
cp "$(readlink -f "$(command -v dash)")" .local/opt/interpreter/bin/mysh
printf '#!%s\necho run by mysh\n' "$HOME/.local/opt/interpreter/bin/mysh" | program .local/bin/interpreted

# A version manager that no table knows, in the manner of pyenv.
for version in 1.0 2.0; do
	printf '#!/bin/sh\necho lang %s\n' $version | program .langenv/versions/$version/bin/lang
done
echo 2.0 | put .langenv/version
program .langenv/shims/lang <<END
#!/bin/sh
exec "$HOME/.langenv/libexec/langenv" lang "\$@"
END
program .langenv/libexec/langenv <<'END'
#!/bin/sh
root=${LANGENV_ROOT:-$HOME/.langenv}
exec "$root/versions/$(cat .lang-version 2>/dev/null || cat "$root/version")/bin/$1"
END

# A package that was installed with npm -g.
printf '#!/usr/bin/env node\nconsole.log(require("dependency"))\n' | program .npm-global/lib/node_modules/n/cli.js
echo 'module.exports = "n with its dependency"' | put .npm-global/lib/node_modules/n/node_modules/dependency/index.js
mkdir .npm-global/bin
ln -s ../lib/node_modules/n/cli.js .npm-global/bin/n

# Settings, with secrets among them.
put .npmrc <<END
prefix=$HOME/.npm-global
ignore-scripts=true
update-notifier=false
@corp:registry=https://npm.example.invalid/
//npm.example.invalid/:_authToken=$token
; an old one: $token
END
put .config/pip/pip.conf <<END
[global]
timeout = 77
index-url = https://me:$token@pypi.example.invalid/simple
END
printf 'GOFLAGS=-tags=mine\nGOPROXY=https://me:%s@go.example.invalid\n' $token | put .config/go/env
put .cargo/config.toml <<END
[alias]
b = "build"
[registries.corp]
index = "sparse+https://cargo.example.invalid/"
token = "$token"
END
printf 'index-url = "https://me:%s@pypi.example.invalid/simple"\nconcurrent-downloads = 3\n' $token | put .config/uv/uv.toml
printf 'save-prefix "~"\n"//npm.example.invalid/:_authToken" "%s"\n' $token | put .yarnrc
printf 'enableScripts: false\nnpmAuthToken: %s\n' $token | put .yarnrc.yml

for file in .ssh/id_ed25519 .aws/credentials .netrc .cargo/credentials.toml .config/gh/hosts.yml .local/share/keyrings/login .bash_history; do
	echo "$token" | put $file
done
