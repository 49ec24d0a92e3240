# shellcheck shell=bash
# Sourced after tools.sh.

# Each line is a package's directory and one of its files.
files() {
	go list -e -f '{{$dir := .Dir}}{{range .GoFiles}}{{$dir}} {{.}}
{{end}}{{range .CgoFiles}}{{$dir}} {{.}}
{{end}}{{range .TestGoFiles}}{{$dir}} {{.}}
{{end}}{{range .XTestGoFiles}}{{$dir}} {{.}}
{{end}}' ./... | sort -u
}

# variant K=V... builds under other settings, and lints the packages that have
# files which only those settings reach. What they leave unused, others use.
variant() (
	usual=$(files)
	export "${@?}"
	mapfile -t dirs < <(comm -13 <(echo "$usual") <(files) | sed 's/ [^ ]*$//' | uniq)
	go build ./... && { ((${#dirs[@]} == 0)) || "$TOOLS_DIR/bin/golangci-lint" run --disable unused "${dirs[@]}"; }
)
