# The rules for Claude Code, Codex and Gemini CLI in this project. A change holds from the next call.
# They guard against mistakes, and are not a sandbox: a program that the agent runs can do whatever
# you can. Relative folders start at this file's folder.
#
# Kinds mean the same in every agent: shell has `command`, read and write have `path`, fetch has `url`.
# A denial always wins. A rule that cannot be decided denies or asks.
version: 1
default: allow

rules:
  # No writes outside the project, but for the agents' plans and notes. To allow another folder,
  # such as '/tmp', add it to both lists.
  - name: writes-stay-in-the-project
    kinds: write
    allow: false
    when: >-
      not under(path, [$project, '~/.claude/plans', '~/.claude/projects', '~/.gemini/tmp'])
    reason: Write only inside the project.
  - name: commands-stay-in-the-project
    kinds: shell
    allow: false
    when: >-
      any(not under(p, [$project]) and not matches(p, ['/dev/null', '/dev/std*', '/dev/tty', '/dev/fd/*'])
      for p in as_typed(command).changes)
    reason: Write only inside the project.

  # No reading of secrets, with a tool or with a command.
  - name: no-reading-of-secrets
    kinds: read
    allow: false
    when: >-
      matches(path, ['*/.env', '*/.env[.*]*', '*.pem', '*.key', '*/id_rsa', '*/id_ed25519', '*/.netrc', '*/.pypirc', '*/.git-credentials', '*/.credentials.json'])
      and not matches(path, ['*.example', '*.sample', '*.template'])
      or under(path, ['~/.ssh', '~/.aws', '~/.gnupg', '~/.kube', '~/.config/gcloud', '~/.config/gh', '~/.npmrc', '~/.codex/auth.json', '~/.gemini/oauth_creds.json'])
    reason: That file may hold secrets. Ask the user for what you need from it.
  - name: no-commands-on-secrets
    kinds: shell
    allow: false
    when: >-
      any(matches(p, ['*/.env', '*/.env.*', '*.pem', '*/audit.key', '*/id_rsa', '*/id_ed25519', '*/.netrc', '*/.pypirc', '*/.git-credentials', '*/.credentials.json'])
      and not matches(p, ['*.example', '*.sample', '*.template'])
      or under(p, ['~/.ssh', '~/.aws', '~/.gnupg', '~/.kube', '~/.config/gcloud', '~/.config/gh', '~/.npmrc', '~/.codex/auth.json', '~/.gemini/oauth_creds.json'])
      for p in as_typed(command).paths)
    reason: That command names a file that may hold secrets. Ask the user for what you need from it.

  # You are asked before a destructive command or a push, and before a command whose programs cannot
  # be told, such as `curl ... | sh`.
  - name: destructive-commands
    kinds: shell
    confirm: >-
      any(matches(p, ['rm', 'unlink', 'shred', 'truncate', 'dd', 'mkfs*', 'sudo', 'killall', 'pkill', 'shutdown', 'reboot', 'dropdb'])
      for p in shell(command).programs)
      or any(c.program in ['find', 'rsync'] and any(matches(a, ['-delete', '--delete*']) for a in c.args)
      for c in as_typed(command).commands)
    reason: This command can destroy something.
  - name: pushes-and-lost-work
    kinds: shell
    confirm: >-
      any(c.program == 'git' and (any(a in ['push', 'clean', 'restore', '--hard', '-D', 'drop', 'clear', 'filter-branch'] for a in c.args)
      or 'checkout' in c.args and any(a in ['.', '--', '-f', '--force'] for a in c.args))
      for c in as_typed(command).commands)
    reason: This command pushes, or can lose work.

  # No changes to this policy, its state and logs, or the settings that start the hook.
  - name: no-edits-to-the-guard
    kinds: write
    allow: false
    when: >-
      under(path, $own)
    reason: Only the user changes the policy, its state and the hook's settings.
  - name: no-commands-against-the-guard
    kinds: shell
    allow: false
    when: >-
      any(under(p, $own)
      or matches(p, ['*/.claude', '*/.gemini']) for p in as_typed(command).changes)
      or any((c.program == 'agent-adapter' or 'agent_adapter' in c.args) and any(a in ['hook', 'approvals', 'ui'] for a in c.args)
      or 'agent_adapter.coding_agents' in c.args for c in as_typed(command).commands)
    reason: Only the user changes the policy, its state and the hook's settings, or approves calls.
  - name: other-commands-near-the-guard
    kinds: shell
    confirm: >-
      any(under(p, $own) for p in as_typed(command).paths)
      and any(c.program not in ['cat', 'cd', 'diff', 'echo', 'grep', 'head', 'ls', 'rg', 'tail', 'wc'] for c in as_typed(command).commands)
    reason: This command names the policy, its state or the hook's settings, and may change them.

  # Some more that you may want:
  # - {kinds: fetch, allow: false, when: "not host_in(url, ['docs.python.org', '*.github.com'])"}
  # - {tools: "mcp__github__*", confirm: true}

# limits: {max_calls: 500}  # in one conversation
