# The fields are those of `entry` in entries_test.go.

- package: "@modelcontextprotocol/server-memory@2026.8.31"
  env: { MEMORY_FILE_PATH: /workspace/memory.jsonl }
  tool: create_entities
  arguments: '{"entities": [{"name": "tide", "entityType": "fact", "observations": ["high at noon"]}]}'
  verdict: works
  says: high at noon
  note: Without the variable it writes beside its own code, which is read-only.

- package: "@modelcontextprotocol/server-everything@2026.8.31"
  tool: get-sum
  arguments: '{"a": 1200, "b": 34}'
  verdict: works
  says: "1234"

- package: "@modelcontextprotocol/server-sequential-thinking@2026.8.31"
  tool: sequentialthinking
  arguments: '{"thought": "Begin.", "thoughtNumber": 1, "totalThoughts": 1, "nextThoughtNeeded": false}'
  verdict: works
  says: thoughtHistoryLength

- package: "@modelcontextprotocol/server-filesystem@2026.8.31"
  args: [/workspace]
  files: { tides.txt: high at noon }
  tool: read_text_file
  arguments: '{"path": "/workspace/tides.txt"}'
  verdict: works
  says: high at noon

- package: "@eslint/mcp@0.3.13"
  files:
    eslint.config.mjs: 'export default [{ rules: { "no-debugger": "error" } }];'
    app.js: debugger;
  tool: lint-files
  arguments: '{"filePaths": ["/workspace/app.js"]}'
  verdict: works
  says: no-debugger
  note: Needs an ESLint config in the workspace, and runs it as code.

- package: "@bytebase/dbhub@1.4.0"
  args: [--demo]
  tool: execute_sql
  arguments: '{"sql": "select 1200 + 34 as total"}'
  verdict: works
  says: "1234"
  note: Called on its built-in SQLite sample. A real database needs its `DSN` as a key and its `host:port` in `egress`.

- package: "@modelcontextprotocol/server-github@2025.4.8"
  keys: { GITHUB_PERSONAL_ACCESS_TOKEN: made-up-token }
  tool: search_repositories
  arguments: '{"query": "tides"}'
  verdict: listed

- package: "@upstash/context7-mcp@4.1.1"
  documented: [context7.com, mcp.context7.com]
  tool: resolve-library-id
  arguments: '{"query": "routing", "libraryName": "express"}'
  verdict: listed
  note: "`CONTEXT7_API_KEY` is optional."

- package: "@notionhq/notion-mcp-server@2.5.2"
  keys: { NOTION_TOKEN: made-up-token }
  tool: API-get-self
  verdict: listed

- package: firecrawl-mcp@3.26.0
  keys: { FIRECRAWL_API_KEY: made-up-token }
  documented: [mcp.firecrawl.dev]
  tool: firecrawl_search
  arguments: '{"query": "tides"}'
  verdict: listed

- package: "@zereight/mcp-gitlab@2.1.64"
  keys: { GITLAB_PERSONAL_ACCESS_TOKEN: made-up-token }
  documented: [gitlab.com]
  tool: list_projects
  verdict: listed
  note: Narrow it with `tools`, or set `toolSearch`. `GITLAB_API_URL` names your own GitLab.

- package: "@supabase/mcp-server-supabase@0.13.0"
  args: ["--features=account,database"]
  keys: { SUPABASE_ACCESS_TOKEN: made-up-token }
  tool: list_projects
  verdict: listed
  note: With its default features it lists no tools until it can reach `supabase.com`.

- package: "@modelcontextprotocol/server-postgres@0.6.2"
  args: [{ secretRef: DATABASE_URL }]
  keys: { DATABASE_URL: "postgresql://reader:made-up@db.test:5432/shop" }
  tool: query
  arguments: '{"sql": "select 1"}'
  verdict: listed
  note: The host is the one in the URL. List it in `egress` with its port.

- package: "@modelcontextprotocol/server-slack@2025.4.25"
  keys: { SLACK_BOT_TOKEN: made-up-token }
  env: { SLACK_TEAM_ID: T0000000 }
  documented: [slack.com]
  tool: slack_list_channels
  verdict: listed

- package: "@modelcontextprotocol/server-google-maps@0.6.2"
  keys: { GOOGLE_MAPS_API_KEY: made-up-token }
  tool: maps_geocode
  arguments: '{"address": "Hamburg"}'
  verdict: listed

- package: tavily-mcp@0.2.22
  keys: { TAVILY_API_KEY: made-up-token }
  documented: [mcp.tavily.com]
  tool: tavily_search
  arguments: '{"query": "tides"}'
  verdict: listed

- package: "@brave/brave-search-mcp-server@2.1.4"
  keys: { BRAVE_API_KEY: made-up-token }
  tool: brave_web_search
  arguments: '{"query": "tides"}'
  verdict: listed

- package: figma-developer-mcp@0.13.2
  args: [--stdio]
  keys: { FIGMA_API_KEY: made-up-token }
  tool: get_figma_data
  arguments: '{"fileKey": "abc123"}'
  verdict: listed
  note: Without `--stdio` it serves HTTP. Its telemetry is on unless `DO_NOT_TRACK=1`.

- package: "@hubspot/mcp-server@0.4.0"
  keys: { PRIVATE_APP_ACCESS_TOKEN: made-up-token }
  tool: hubspot-get-user-details
  verdict: listed

- package: "@perplexity-ai/mcp-server@1.2.1"
  keys: { PERPLEXITY_API_KEY: made-up-token }
  documented: [api.perplexity.ai]
  tool: perplexity_search
  arguments: '{"query": "tides"}'
  verdict: listed

- package: "@circleci/mcp-server-circleci@0.20.0"
  keys: { CIRCLECI_TOKEN: made-up-token }
  documented: [circleci.com]
  tool: list_followed_projects
  arguments: '{"params": {}}'
  verdict: listed
  note: It says at its start that it is deprecated in favour of CircleCI's hosted server.

- package: "@aashari/mcp-server-atlassian-jira@3.3.0"
  keys: { ATLASSIAN_API_TOKEN: made-up-token }
  env: { ATLASSIAN_SITE_NAME: your-company, ATLASSIAN_USER_EMAIL: you@example.com }
  documented: [your-company.atlassian.net]
  tool: jira_get
  arguments: '{"path": "/rest/api/3/myself"}'
  verdict: listed

- package: "@sentry/mcp-server@0.39.0"
  keys: { SENTRY_ACCESS_TOKEN: made-up-token }
  tool: find_organizations
  verdict: listed

- package: mcp-server-fetch
  uvx: true
  tool: fetch
  arguments: '{"url": "https://site.test/"}'
  verdict: listed
  note: The host is the one in the call. List the sites that it may read in `egress`.

- package: slack-mcp-server@1.3.0
  keys: { SLACK_MCP_XOXP_TOKEN: xoxp-made-up }
  documented: [slack.com, slack-gov.com]
  verdict: unproven
  note: It checks its token with Slack at its start, and exits if it cannot.

- package: "@stripe/mcp@0.3.3"
  keys: { STRIPE_SECRET_KEY: rk_test_made-up }
  documented: [mcp.stripe.com]
  verdict: unproven
  note: It only relays to Stripe's hosted server, which a spec can name as a `url`.

- package: chrome-devtools-mcp@1.11.0
  tool: list_pages
  verdict: fails
  says: Could not find Google Chrome executable
  note: The Node runtime has no browser. Its `--browser-url`, for one that runs elsewhere, was not tried.

- package: "@playwright/mcp@0.0.83"
  args: [--headless]
  tool: browser_navigate
  arguments: '{"url": "about:blank"}'
  verdict: fails
  says: Chromium distribution 'chrome' is not found
  note: The Node runtime has no browser. Its `--cdp-endpoint`, for one that runs elsewhere, was not tried.

- package: "@modelcontextprotocol/server-puppeteer@2025.5.12"
  tool: puppeteer_navigate
  arguments: '{"url": "about:blank"}'
  verdict: fails
  says: Could not find Chrome
  note: Its install script downloads Chrome, and an install reaches only the registry.

- package: "@browsermcp/mcp@0.1.3"
  tool: browser_snapshot
  verdict: fails
  says: No connection to browser extension
  note: It waits for a desktop browser's extension to connect, and nothing can connect to a container.

- package: "@gongrzhe/server-gmail-autoauth-mcp@1.1.11"
  verdict: fails
  says: OAuth keys file not found
  note: It takes its credentials only as files, which a sign-in from a browser on the same machine writes.
