# Fetches $url through $relay into $dir, and moves the checkout to $ref if that
# loses nothing. Stdout says how the checkout stands; stderr says why it failed.
#
# Kept in the checkout's .git:
#   dock-placed  the head and commit at which the dock last left it
#   dock-busy    exists while this script runs, so its locks are known after a kill
#   dock-moving  exists while files change: the old commit, the new one and the new head
set -eu
export LC_ALL=C GIT_CONFIG_NOSYSTEM=1 GIT_TERMINAL_PROMPT=0
meta=$dir/.git

fail() { printf '%s\n' "$*" >&2; exit 1; }

# clean is git on the checkout's objects and files, with refs, an index and a
# configuration of its own: no hook, filter or setting of the sleeve's is read.
# It does not see the sleeve's refs, so it must never collect garbage.
clean() {
	GIT_OBJECT_DIRECTORY=$meta/objects git --git-dir=/tmp/clean --work-tree="$dir" \
		-c gc.auto=0 -c maintenance.auto=false -c fetch.recurseSubmodules=no "$@"
}

# theirs is git on the sleeve's repository, for refs and settings only.
theirs() {
	GIT_ALLOW_PROTOCOL=none git --git-dir="$meta" -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"
}

commit_of() { "$1" rev-parse --quiet --verify --end-of-options "$2^{commit}" || true; }
refs_of() { "$1" for-each-ref --format='%(refname) %(objectname)' "$2" | grep -v '^refs/remotes/origin/HEAD ' | sort; }
bare_url() { printf '%s\n' "$1" | sed -e 's,/*$,,' -e 's,\.git$,,'; }
record() { printf '%s\n' "$2" >"$meta/dock-new" && mv -f "$meta/dock-new" "$meta/$1"; }

# open makes $dir a repository if it is empty, and refuses it if it is anything but this one.
open() {
	remedy="move it away, or give the repository another path"
	[ "$(realpath -m "$meta")" = "$meta" ] || fail "$meta is behind a symbolic link: $remedy"
	mkdir -p "$dir"
	cd "$dir"
	if ! ls -A | grep -qvxF .dock-git; then
		rm -rf .dock-git
		git init --quiet --bare .dock-git
		set_up() { git config --file .dock-git/config "$@"; }
		set_up core.bare false
		set_up remote.origin.url "$url"
		set_up remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
		set_up user.name "$stack"
		set_up user.email "$stack@dock.invalid"
		mv .dock-git .git
	fi
	[ -f "$meta/config" ] || fail "$dir holds files and is not a git checkout: $remedy"
	origin=$(git config --file "$meta/config" remote.origin.url || true)
	[ "$(bare_url "$origin")" = "$(bare_url "$url")" ] ||
		fail "$dir is a checkout whose origin is not this repository: $remedy"

	if [ -e "$meta/dock-busy" ]; then
		find "$meta" -type f \( -name '*.lock' -o -name 'tmp_pack_*' \) ! -name index.lock -delete
	fi
	record dock-busy ''
	trap 'rm -f "$meta/dock-busy"' EXIT
	[ ! -f "$meta/index" ] || cp -p "$meta/index" /tmp/clean/index
}

# fetch makes origin/* match the repository's branches, and adds the tags that the checkout lacks.
fetch() {
	refs_of theirs refs/remotes/origin >/tmp/had
	refs_of theirs refs/tags >/tmp/had-tags
	sort /tmp/had /tmp/had-tags | awk '{ print $2, $1 }' >/tmp/clean/packed-refs
	clean fetch --quiet --prune "$relay" '+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tags/*'
	refs_of clean refs/remotes/origin >/tmp/has
	join -v1 /tmp/had /tmp/has | awk '{ print "delete", $1 }' | theirs update-ref --no-deref --stdin
	comm -13 /tmp/had /tmp/has | sed 's/^/update /' | theirs update-ref --no-deref --stdin
	refs_of clean refs/tags | join -v1 - /tmp/had-tags | sed 's/^/create /' | theirs update-ref --stdin 2>/dev/null ||
		echo "New tags were not added, as one clashes with a local tag."
}

# resolve sets target to $ref's commit, and want to the head for it: a branch, or HEAD when detached.
resolve() {
	branch=${ref#refs/heads/} tag=${ref#refs/tags/} want=HEAD target=
	if clean show-ref --quiet --verify "refs/remotes/origin/$branch"; then
		want=refs/heads/$branch name=origin/$branch target=$(commit_of clean "refs/remotes/origin/$branch")
	elif clean show-ref --quiet --verify "refs/tags/$tag"; then
		name="tag $tag" target=$(commit_of clean "refs/tags/$tag")
	elif printf '%s\n' "$ref" | grep -qxE '[0-9a-fA-F]{7,40}'; then
		# A commit that no branch holds, such as a pull request's, can be asked for by its whole id.
		[ -n "$(commit_of clean "$ref")" ] || clean fetch --quiet "$relay" "$ref" 2>/dev/null || true
		name="commit $ref" target=$(commit_of clean "$ref")
	fi
	[ -n "$target" ] || fail "the repository has no branch, tag or commit \"$ref\": correct the ref"
}

look() {
	head=$(theirs symbolic-ref --quiet HEAD || echo HEAD)
	at=$(commit_of theirs HEAD)
	from=${at:-$(clean hash-object -t tree /dev/null)}
	[ -z "$at" ] || clean update-ref --no-deref HEAD "$at"
}

edited() { [ -n "$(clean status --porcelain --untracked-files=no --ignore-submodules=dirty || echo unknown)" ]; }

mid_operation() {
	for sign in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD BISECT_LOG rebase-merge rebase-apply; do
		[ ! -e "$meta/$sign" ] || return 0
	done
	return 1
}

# loses_no_commit holds if the head $1 can be set to the commit $2. What the dock
# itself placed is nobody's work, so it may give way to a force-push.
loses_no_commit() {
	tip=$(commit_of theirs "$1")
	[ -z "$tip" ] || [ "$1 $tip" = "$placed" ] || clean merge-base --is-ancestor "$tip" "$2"
}

# land points the head $1 at the commit $2, whose files are in place.
land() {
	cp -p /tmp/clean/index "$meta/dock-new"
	mv -f "$meta/dock-new" "$meta/index"
	theirs update-ref --no-deref -m "dock: fetch" "$1" "$2"
	if [ "$1" != HEAD ]; then
		theirs symbolic-ref HEAD "$1"
		theirs config "branch.${1#refs/heads/}.remote" origin
		theirs config "branch.${1#refs/heads/}.merge" "$1"
	fi
	record dock-placed "$1 $2"
	rm "$meta/dock-moving"
	look
}

# finish_move completes a move that was killed. A half-written file cannot be
# told from one edited since, so the files that it replaces are saved first.
finish_move() {
	read -r old new onto <"$meta/dock-moving"
	if [ "$from" != "$old" ] || { [ "$onto" != HEAD ] && ! loses_no_commit "$onto" "$new"; }; then
		rm "$meta/dock-moving"
		return
	fi
	saved=$(
		export GIT_INDEX_FILE=/tmp/saved
		clean read-tree "$old" &&
			clean diff-tree -r -z --name-only "$old" "$new" | sed -z 's,^,./,' |
			xargs -0r sh -c 'find "$@" ! -type d -print0 2>/dev/null; true' - |
			clean update-index --add --replace -z --stdin &&
			clean -c user.name=dock -c user.email=dock@dock.invalid commit-tree -m "Files before an interrupted update was finished" "$(clean write-tree)"
	)
	theirs update-ref "refs/dock/saved/$saved" "$saved"
	clean read-tree --reset -u "$old" "$new"
	land "$onto" "$new"
	echo "An interrupted update was finished; the files that it replaced are saved in commit $saved."
}

# move brings the checkout to the target, or sets why to the reason that it cannot.
move() {
	if mid_operation; then
		why="a merge, rebase or bisect is in progress"
	elif [ -n "$at" ] && [ "$head" != "$want" ] && [ "$head $at" != "$placed" ]; then
		why="it was switched to another branch or commit, or has local commits"
	elif ! loses_no_commit "$want" "$target" && [ "$want $head $at" != "HEAD $placed" ]; then
		why="it has local commits"
	elif edited; then
		why="it has uncommitted changes"
	else
		record dock-moving "$from $target $want"
		if clean checkout --quiet --no-overwrite-ignore --detach "$target" 2>/tmp/complaint; then
			land "$want" "$target"
		elif edited || [ "$(commit_of clean HEAD)" != "$at" ]; then
			fail "$(cat /tmp/complaint)"
		else
			rm "$meta/dock-moving"
			why="git says: $(head -c 500 /tmp/complaint)"
		fi
	fi
}

describe() {
	place="on branch ${head#refs/heads/}"
	[ "$head" != HEAD ] || place="detached"
	if [ -z "$why" ]; then
		printf 'It is %s at %.12s, up to date with %s.\n' "$place" "$at" "$name"
		! edited || echo "It has uncommitted changes."
		return
	fi
	[ -n "$at" ] || fail "$dir cannot be checked out: $why"
	printf 'It is %s at %.12s, %s commits ahead of and %s behind %s (%.12s), which was just fetched.\n' "$place" "$at" \
		"$(clean rev-list --count "$target..$at")" "$(clean rev-list --count "$at..$target")" "$name" "$target"
	printf 'It was left as it is: %s.\n' "$why"
}

git init --quiet --bare /tmp/clean
# Asking first means that a wrong url or key leaves nothing in the workspace.
advertised=$(git ls-remote --symref "$relay" HEAD)
[ -n "$ref" ] || ref=$(printf '%s\n' "$advertised" | awk '$1 == "ref:" && $3 == "HEAD" { print $2 }')
[ -n "$ref" ] || fail "the repository has no default branch: push one, or give a ref"

open
fetch
resolve
placed=$(cat "$meta/dock-placed" 2>/dev/null || true)
why=
look
if [ -f "$meta/dock-moving" ]; then
	finish_move
	placed=$(cat "$meta/dock-placed" 2>/dev/null || true)
fi
if [ "$head $at" = "$want $target" ]; then
	record dock-placed "$head $at"
else
	move
fi
describe
