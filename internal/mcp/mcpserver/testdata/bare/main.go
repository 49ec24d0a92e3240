// Command bare is an mcp-go server with no tools: the baseline for start-up time.
package main

import (
	"log"

	"github.com/mark3labs/mcp-go/server"
)

func main() {
	if err := server.ServeStdio(server.NewMCPServer("bare", "1")); err != nil {
		log.Fatal(err)
	}
}
