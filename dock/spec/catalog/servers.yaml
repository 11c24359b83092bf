# Each entry's `server` is one item of a spec's mcpServers.
# `tried` is true only where integration/servers_test.go has run that package at that version.

- title: DeepWiki
  summary: Explains public GitHub repositories, and answers questions about them.
  hosts: [mcp.deepwiki.com]
  tried: false
  server: |
    name: deepwiki
    url: https://mcp.deepwiki.com/mcp

- title: Context7
  summary: Looks up current documentation and examples for a library.
  hosts: [context7.com]
  tried: true
  token:
    page: https://context7.com/dashboard
    power: It is optional. It raises the rate limit, and can read any private sources in its Context7 account.
  server: |
    name: context7
    command: npx
    args: ["@upstash/context7-mcp@4.1.1"]
    env:
      CONTEXT7_API_KEY: { secretRef: context7-key, optional: true }
    egress: [context7.com]

- title: GitHub
  summary: Reads and changes repositories, issues and pull requests.
  hosts: [api.githubcopilot.com]
  tried: false
  token:
    page: https://github.com/settings/personal-access-tokens/new
    power: >-
      It acts as its owner, within the repositories and permissions that you give it, so choose few.
      For tools that only read, end the url in /mcp/readonly.
  server: |
    name: github
    url: https://api.githubcopilot.com/mcp/
    headers:
      Authorization: { secretRef: github-token, prefix: "Bearer " }

- title: ClickUp
  summary: Finds, creates and updates tasks. It starts with 13 of ClickUp's 65 tools.
  hosts: [mcp.clickup.com]
  tried: false
  token:
    page: https://app.clickup.com/settings/apps
    power: >-
      It acts as its owner in every workspace, and cannot be narrowed.
      Make a separate ClickUp user for the agent, and share with that user only what it needs.
  server: |
    name: clickup
    url: https://mcp.clickup.com/mcp
    headers:
      Authorization: { secretRef: clickup-token, prefix: "Bearer " }
    tools:
      - clickup_search
      - clickup_filter_tasks
      - clickup_get_task
      - clickup_get_task_comments
      - clickup_get_list
      - clickup_get_workspace_hierarchy
      - clickup_get_custom_fields
      - clickup_get_user
      - clickup_resolve_assignees
      - clickup_create_task
      - clickup_update_task
      - clickup_create_comment
      - clickup_add_tag_to_task

- title: Fetch
  summary: Fetches a web page and turns it into Markdown.
  hosts: ["*"]
  tried: true
  server: |
    name: fetch
    command: uvx
    args: ["mcp-server-fetch==2025.4.7"]
    workspace: none

- title: Time
  summary: Tells the time, and converts it between time zones.
  tried: false
  server: |
    name: time
    command: uvx
    args: ["mcp-server-time==2026.10.19", "--local-timezone=UTC"]
    egress: []
    workspace: none

- title: Sequential thinking
  summary: Lets a model work through a problem in steps, and revise them.
  tried: true
  server: |
    name: thinking
    command: npx
    args: ["@modelcontextprotocol/server-sequential-thinking@2026.8.31"]
    egress: []
    workspace: none

- title: Memory
  summary: Keeps a knowledge graph in the workspace, from one run to the next.
  tried: true
  server: |
    name: memory
    command: npx
    args: ["@modelcontextprotocol/server-memory@2026.8.31"]
    env:
      MEMORY_FILE_PATH: /workspace/memory.jsonl
    egress: []

- title: Filesystem
  summary: Reads, searches and edits the files in the workspace.
  tried: true
  server: |
    name: files
    command: npx
    args: ["@modelcontextprotocol/server-filesystem@2026.8.31", /workspace]
    egress: []
