# Answers questions about libraries from their current documentation, and keeps notes:
#   dock ask researcher "How do we cancel a query in pgx v5?"
# It needs one key, and a second raises Context7's rate limit:
#   dock key set openai-key --for https://api.openai.com
#   dock key set context7-key --for npm:@upstash/context7-mcp --for https://context7.com
name: researcher
model:
  provider: openai
  name: gpt-5
  key: { secretRef: openai-key }
instructions: |
  You answer engineers' questions from documentation, not from memory. Look in /workspace/notes
  first, then in Context7, then fetch the project's own pages. Name the version that you read, link
  each source, and say what you could not confirm. Save what will be useful again in /workspace/notes.
run: { turns: 40, time: 15m }
builtins: [fetch, read_file, write_file, edit_file, list_files]
egress: [pkg.go.dev, docs.python.org, developer.mozilla.org, docs.rs] # all that fetch can reach
mcpServers:
  - name: context7
    command: npx
    args: ["@upstash/context7-mcp@4.1.1"]
    env:
      CONTEXT7_API_KEY: { secretRef: context7-key, optional: true }
    egress: [context7.com]
    tools: [resolve-library-id, query-docs]
