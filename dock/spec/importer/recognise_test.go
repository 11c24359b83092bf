package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADatabasesPasswordIsNeverPrinted(t *testing.T) {
	for argument, secret := range map[string]bool{
		`"root:summer@tcp(db:3306)/shop"`:        true,
		`"--dsn=root:summer@unix(/run/db)/shop"`: true,
		`"root:summer@/shop"`:                    true,
		`"root:summer@db:3306/shop"`:             true,
		`"scott/summer@db:1521/shop"`:            true,
		`"jdbc:oracle:thin:scott/summer@//db/a"`: true,
		`"--pw=summer"`:                          true,
		`"--db-pw", "summer"`:                    true,
		`"acme/summer@main"`:                     false,
		`"npm:summer@1.2.3"`:                     false,
		`"summer@example.com"`:                   false,
		`"git@example.com:acme/summer.git"`:      false,
	} {
		path := filepath.Join(t.TempDir(), "mcp.json")
		config := `{"mcpServers": {"db": {"command": "npx", "args": ["db-server", ` + argument + `]}}}`
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		result, err := Import(path, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if printed := fmt.Sprint(result.Spec, result.Notes); strings.Contains(printed, "summer") == secret || (len(result.Keys) == 1) != secret {
			t.Errorf("%s gave %s", argument, printed)
		}
	}
}
