# Three MCP servers, each in a container of its own. Needs no account and no key.
name: quickstart
mcpServers:
  - name: memory
    command: npx
    args: ["@modelcontextprotocol/server-memory@2026.8.31"]
    env:
      MEMORY_FILE_PATH: /workspace/memory.jsonl # the workspace outlives restarts
    egress: [] # no network

  - name: thinking
    command: npx
    args: ["@modelcontextprotocol/server-sequential-thinking@2026.8.31"]
    egress: []

  - name: files
    command: npx
    args: ["@modelcontextprotocol/server-filesystem@2026.8.31", /workspace]
    egress: []
