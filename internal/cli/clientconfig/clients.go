// Package clientconfig adds a server to the configuration files of MCP clients.
//
// The files belong to people, so they are never decoded and written out again. A parser finds
// where a value is or belongs, and only those bytes change.
package clientconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Folders are where clients keep their files.
type Folders struct {
	// Work is the current folder, and Home the user's.
	Work, Home string
	// Config is the system's folder for applications' settings, as os.UserConfigDir gives it.
	Config string
}

// Client is one MCP client's configuration file.
type Client struct {
	Name, Path string
	// Activate tells a person how to make the client see a new server.
	Activate string

	// signs are folders that the client makes when it is installed.
	signs   []string
	syntax  syntax
	section string
	// typed clients want the transport named in each entry.
	typed bool
}

// Clients returns every known client. global picks the user's file where a client also has one for each project.
func Clients(in Folders, global bool) []Client {
	pick := func(project, user string) string {
		if global {
			return user
		}
		return filepath.Join(in.Work, project)
	}
	usual := func(name, folder, file, activate string) Client {
		return Client{Name: name, Path: filepath.Join(folder, file), Activate: activate, signs: []string{folder}, syntax: jsonSyntax{}, section: "mcpServers"}
	}
	code := usual("claude-code", filepath.Join(in.Home, ".claude"), "", "Start Claude Code again, and check with /mcp.")
	code.Path = pick(".mcp.json", filepath.Join(in.Home, ".claude.json"))

	codex := usual("codex", filepath.Join(in.Home, ".codex"), "config.toml", "Start Codex again, and check with /mcp.")
	codex.syntax, codex.section = tomlSyntax{}, "mcp_servers"

	vscode := usual("vscode", filepath.Join(in.Config, "Code", "User"), "mcp.json", `In VS Code, run "MCP: List Servers" and start it.`)
	vscode.Path, vscode.section, vscode.typed = pick(".vscode/mcp.json", vscode.Path), "servers", true
	vscode.signs = append(vscode.signs, filepath.Dir(vscode.Path))

	return []Client{
		code,
		usual("claude-desktop", filepath.Join(in.Config, "Claude"), "claude_desktop_config.json", "Quit Claude Desktop and open it again."),
		codex,
		usual("cursor", filepath.Join(in.Home, ".cursor"), "mcp.json", "Restart Cursor, and enable the server in its MCP settings."),
		usual("windsurf", filepath.Join(in.Home, ".codeium", "windsurf"), "mcp_config.json", "Restart Windsurf."),
		usual("gemini", filepath.Join(in.Home, ".gemini"), "settings.json", "Start Gemini CLI again, and check with /mcp."),
		vscode,
	}
}

// Named returns the client with a name.
func Named(clients []Client, name string) (Client, error) {
	for _, c := range clients {
		if c.Name == name {
			return c, nil
		}
	}
	return Client{}, fmt.Errorf("there is no client %.40q; choose from %s", name, Names())
}

// Names lists the clients for people to read.
func Names() string {
	var names []string
	for _, c := range Clients(Folders{}, false) {
		names = append(names, c.Name)
	}
	return strings.Join(names, ", ")
}

// Present says whether the client has left its file or its folder on this machine.
func (c Client) Present() bool {
	for _, path := range append([]string{c.Path}, c.signs...) {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	return false
}
