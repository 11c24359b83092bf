package check

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/textproto"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
	"gopkg.in/ini.v1"

	"sleevedock/sandbox/packages"
)

const simpleForms = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"

// A file is a wheel or a source archive that a Python index lists.
type file struct {
	source         packages.Source
	url            *url.URL
	version        string
	python, abi    string // a wheel's tags; empty for a source archive
	platform       string
	requiresPython string
	yanked         string // the reason
	hasMetadata    bool   // it is served beside the file
	uploaded       time.Time
}

var (
	wheelName   = regexp.MustCompile(`^[^-]+-([^-]+)(?:-\d[^-]*)?-([^-]+)-([^-]+)-([^-]+)\.whl$`)
	archiveName = regexp.MustCompile(`^.+-(\d[^-]*)\.(?:tar\.gz|tar\.bz2|zip)$`)
)

// files lists a project's files in the first index that has it, as uv does.
func (s pypi) files(ctx context.Context, name string) ([]file, error) {
	for _, index := range s.registry.Of(name) {
		page, at, err := s.get(ctx, index, index.URL+"/"+name+"/", simpleForms)
		if errors.Is(err, errNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var files []file
		for _, entry := range entriesOf(page) {
			if f, ok := readEntry(entry, at); ok {
				f.source = index
				files = append(files, f)
			}
		}
		if len(files) == 0 {
			return nil, errors.New("its answer lists no files")
		}
		return files, nil
	}
	return nil, errNotFound
}

// entriesOf gives a page's files by the JSON form's field names, from either form of the simple API.
func entriesOf(page []byte) (entries []map[string]string) {
	if json.Valid(page) {
		for _, listed := range gjson.GetBytes(page, "files").Array() {
			entry := map[string]string{}
			for name, value := range listed.Map() {
				if value.Type != gjson.False && value.Type != gjson.Null {
					entry[name] = value.String()
				}
			}
			entries = append(entries, entry)
		}
		return entries
	}
	for tokens := html.NewTokenizer(bytes.NewReader(page)); tokens.Next() != html.ErrorToken; {
		if token := tokens.Token(); token.Type == html.StartTagToken && token.Data == "a" {
			entry := map[string]string{}
			for _, attribute := range token.Attr {
				entry[strings.TrimPrefix(attribute.Key, "data-")] = attribute.Val
			}
			entry["url"] = entry["href"]
			entries = append(entries, entry)
		}
	}
	return entries
}

func readEntry(entry map[string]string, page *url.URL) (f file, ok bool) {
	address, err := page.Parse(entry["url"])
	if err != nil {
		return f, false
	}
	address.Fragment = ""
	f = file{url: address, requiresPython: entry["requires-python"], hasMetadata: entry["core-metadata"]+entry["dist-info-metadata"] != ""}
	f.uploaded, _ = time.Parse(time.RFC3339, entry["upload-time"]) // only the JSON form has it
	if reason, yanked := entry["yanked"]; yanked {
		f.yanked = "yanked: " + cmp.Or(strings.TrimPrefix(reason, "true"), "no reason given")
	}
	name := cmp.Or(entry["filename"], path.Base(address.Path))
	if parts := wheelName.FindStringSubmatch(name); parts != nil {
		f.version, f.python, f.abi, f.platform = parts[1], parts[2], parts[3], parts[4]
	} else if parts := archiveName.FindStringSubmatch(name); parts != nil {
		f.version = parts[1]
	}
	return f, f.version != ""
}

// inspect gives a wheel's core metadata, and its programs if the wheel itself was read. Only the
// wheel lists those, and not every index serves the metadata alone.
func (s pypi) inspect(ctx context.Context, f file, withPrograms bool) (metadata textproto.MIMEHeader, programs map[string]string, err error) {
	if f.hasMetadata && !withPrograms {
		beside := *f.url
		beside.Path, beside.RawPath = beside.Path+".metadata", ""
		text, _, err := s.get(ctx, f.source, beside.String(), "*/*")
		return readMetadata(text), nil, err
	}
	packed, _, err := s.get(ctx, f.source, f.url.String(), "*/*")
	if err != nil {
		return nil, nil, err
	}
	wheel, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return nil, nil, err
	}
	entryPoints, err := ini.LoadSources(ini.LoadOptions{KeyValueDelimiters: "=", SkipUnrecognizableLines: true}, distInfo(wheel, "entry_points.txt"))
	if err != nil {
		return nil, nil, errors.New("its entry points cannot be read")
	}
	scripts, _ := fs.Glob(wheel, "*.data/scripts/*") // the pattern is valid
	programs = map[string]string{}
	for _, name := range append(append(scripts, entryPoints.Section("console_scripts").KeyStrings()...), entryPoints.Section("gui_scripts").KeyStrings()...) {
		programs[path.Base(name)] = name
	}
	return readMetadata(distInfo(wheel, "METADATA")), programs, nil
}

// distInfo gives the start of one of a wheel's own files, or nothing.
func distInfo(wheel *zip.Reader, name string) []byte {
	for _, f := range wheel.File {
		if ok, _ := path.Match("*.dist-info/"+name, f.Name); ok {
			if content, err := f.Open(); err == nil {
				text, _ := io.ReadAll(io.LimitReader(content, 1<<20))
				return text
			}
		}
	}
	return nil
}

func readMetadata(text []byte) textproto.MIMEHeader {
	header, _ := textproto.NewReader(bufio.NewReader(bytes.NewReader(text))).ReadMIMEHeader() // it may end with no empty line
	return header
}
