package spec

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
)

const maxRepos = 10

// Repo is a git repository that is fetched into the workspace before each run.
type Repo struct {
	URL  *url.URL
	Ref  string // a branch, tag or commit; empty: the repository's default branch
	Path string // clean, relative to /workspace and below it; none holds another
	Key  Value  // names a key, or is zero for a public repository
}

func readRepos(f field) (repos []Repo) {
	items := f.mayBeEmpty().items(`start each repository with "- url: https://..."`)
	if len(items) > maxRepos {
		f.fail(fmt.Sprintf("has %d repositories, and a stack takes at most %d", len(items), maxRepos), "remove some, or split the stack in two")
		return nil
	}
	for _, item := range items {
		if m, ok := item.mapping("write { url: https://... }"); ok {
			repos = append(repos, readRepo(m, repos))
		}
	}
	return repos
}

func readRepo(m *mapping, earlier []Repo) Repo {
	defer m.refuseUnknown()
	const example = "https://github.com/team/app.git"
	repo := Repo{
		URL: readBaseURL(m.get("url").required("add one, such as "+example), example, "key"),
		Ref: parsed(m.get("ref"), "", "write the name of a branch or tag, or a commit's full id", parseRef),
		Key: readKey(m.get("key")),
	}
	const pathRemedy = "write a folder below /workspace, such as app, in letters, digits and _ . - /"
	folder := m.get("path")
	repo.Path = parsed(folder, "", pathRemedy, parseRepoPath)
	if !folder.present() && repo.URL != nil {
		name, ok := parseRepoPath(strings.TrimSuffix(path.Base(repo.URL.Path), ".git"))
		if !ok {
			folder.fail("is missing, and the url does not end in a name for a folder", pathRemedy)
			return repo
		}
		repo.Path = name
	}
	for _, other := range earlier {
		if repo.Path != "" && (within(repo.Path, other.Path) || within(other.Path, repo.Path)) {
			folder.fail("overlaps the folder of an earlier repository", "give each a path of its own, neither inside the other")
			break
		}
	}
	return repo
}

func within(folder, parent string) bool { return strings.HasPrefix(folder+"/", parent+"/") }

var (
	// badRef matches what git refuses in a name, or would read as an option, a refspec or a revision.
	badRef = regexp.MustCompile(`^$|^@$|^[-+/.]|[\p{C}\p{Z}~^:?*\[\\]|\.\.|@\{|/[/.]|\.lock(/|$)|[/.]$`)

	folderNames = regexp.MustCompile(`^[\pL\pN_.][\pL\pN_.-]*(/[\pL\pN_.-]+)*$`)
	badFolder   = regexp.MustCompile(`(?i)(^|/)\.(\.|git)?(/|$)`)
)

func parseRef(text string) (string, bool) {
	return text, len(text) <= maxNameLength && !badRef.MatchString(text)
}

func parseRepoPath(text string) (string, bool) {
	folder := strings.TrimPrefix(path.Clean(text), "/workspace/")
	return folder, len(folder) < maxNameLength && folderNames.MatchString(folder) && !badFolder.MatchString(folder)
}
