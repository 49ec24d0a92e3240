package guard

// Table holds the files and directories, at the top of the workspace or of a writable mount,
// from which MCP clients and editors take commands to run. docs/guarded.md repeats it.
var Table = []string{
	".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".codex/config.toml", ".codex/hooks.json",
	".cursor/mcp.json", ".cursor/hooks.json", ".gemini/settings.json", ".roo/mcp.json", ".kiro/settings/mcp.json",
	".amazonq/mcp.json", ".continue/mcpServers/", "opencode.json", "opencode.jsonc", ".opencode/opencode.json",
	".opencode/opencode.jsonc", ".opencode/plugin/", ".opencode/plugins/", ".opencode/tool/", ".opencode/tools/",
	".vscode/mcp.json", ".vscode/settings.json", ".vscode/tasks.json", ".zed/settings.json", ".zed/tasks.json",
	".idea/workspace.xml", ".idea/startup.xml", ".idea/watcherTasks.xml", ".nvim.lua", ".nvimrc", ".exrc",
}

// WorkspaceSuffix ends the names of VS Code's workspace files, which are guarded in the same places.
const WorkspaceSuffix = ".code-workspace"
