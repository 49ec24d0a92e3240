# project DIR makes a repository with two commits, a hook, and an ignored secret.
project() (
	git init -q "$@"
	cd "$1"
	mkdir -p apps/web apps/api
	for file in README apps/web/page apps/api/server; do echo "$file" >$file; done
	git add -A
	git commit -qm first
	echo more >>apps/api/server
	git commit -qam second
	printf '#!/bin/sh\nt\n' >"$(git rev-parse --git-path hooks)/pre-commit"
	chmod +x "$(git rev-parse --git-path hooks)/pre-commit"
)

# busy_worktree REPOSITORY adds one of the person's own worktrees, with a staged file.
busy_worktree() {
	git -C "$1" worktree add -q -b mine "$HOME/src/mine"
	echo staged >"$HOME/src/mine/staged"
	git -C "$HOME/src/mine" add staged
	echo KEY=planted >"$HOME/src/mine/.env"
}

mkdir -p "$HOME/src"
cd "$HOME/src"
