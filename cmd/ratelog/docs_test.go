package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// pages returns the text of the README and each page of the manual, by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	texts := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../samples/README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	return texts
}

func blocks(text, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// An example is a script, and the parts of its output that the manual shows.
type example struct{ script, shown string }

func examples(text string) (found []example) {
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?").FindAllStringSubmatch(text, -1) {
		found = append(found, example{match[1], match[2]})
	}
	const useConfig = "printf 'time,model,prompt_size\\n2027-01-04 09:00:00,gpt-4.1,5\\n' | ratelog report - --config c.toml"
	for _, config := range blocks(text, "toml") {
		found = append(found, example{script: "cat >c.toml <<'END'\n" + config + "END\n" + useConfig})
	}
	return found
}

// A block marked sh runs here, beside a folder "traces" that holds the sample. A block of text after it is
// its output, in which a line "…" stands for any others. One marked console needs a server, and is not run.
func TestTheCommandsInTheDocsRun(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	// The other go commands are what .ci/run and its suites do.
	const prelude = `go() { if [ "$1 $2" = "run ./cmd/ratelog" ]; then shift 2; ratelog "$@"; fi; }` + "\n"
	for path, text := range pages(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(filepath.Join(dir, "traces"), os.DirFS("../../samples/data")); err != nil {
				t.Fatal(err)
			}
			for _, e := range examples(text) {
				want := 0
				if strings.Contains(e.script, "--fail-on") {
					want = 3 // the sample is throttled
				}
				cmd := exec.CommandContext(t.Context(), "sh", "-ec", prelude+e.script)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), "TODAY=2026-11-16") // the sample ends the day before
				out, _ := cmd.CombinedOutput()
				if cmd.ProcessState.ExitCode() != want {
					t.Errorf("exit %d from\n%s\n%s", cmd.ProcessState.ExitCode(), e.script, out)
				}
				shown := strings.ReplaceAll(regexp.QuoteMeta(e.shown), "…\n", "(?s:.*)")
				if !regexp.MustCompile(shown).Match(out) {
					t.Errorf("the manual shows\n%s\nbut %s prints\n%s", e.shown, e.script, out)
				}
			}
		})
	}
}

func TestTheWeeklyScriptKeepsItsBaselineWhenRunTwice(t *testing.T) {
	scripts := blocks(pages(t)["../../docs/weekly-report.md"], "sh")
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "traces"), os.DirFS("../../samples/data")); err != nil {
		t.Fatal(err)
	}
	for _, run := range []struct{ today, says string }{
		{"2026-11-02", "Rate limits refused"},
		{"2026-11-09", "What changed since 26 Oct to 1 Nov"},
		{"2026-11-09", "What changed since 26 Oct to 1 Nov"},
		{"2026-11-22", "The log is silent for 6 days"},
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", scripts[len(scripts)-1])
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "TODAY="+run.today)
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), run.says) {
			t.Errorf("on %s it does not say %q:\n%s", run.today, run.says, out)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	texts := pages(t)
	for path, text := range texts {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			found := match[2] == ""
			for _, title := range heading.FindAllStringSubmatch(texts[target], -1) {
				found = found || match[2] == strings.NewReplacer(" ", "-", "`", "", ",", "").Replace(strings.ToLower(title[1]))
			}
			if err != nil || !found {
				t.Errorf("%s: broken link %s", path, match[0])
			}
		}
	}
}

func TestEveryFlagIsInTheManual(t *testing.T) {
	manual := "--help "
	for _, text := range pages(t) {
		manual += text
	}
	for _, command := range []string{"report", "case", "replay", "explain", "convert", "proxy"} {
		help, err := exec.CommandContext(t.Context(), "ratelog", command, "--help").Output()
		flags := regexp.MustCompile(`--[a-z-]+`).FindAllString(string(help), -1)
		if err != nil || len(flags) == 0 {
			t.Fatalf("%s --help: %v", command, err)
		}
		for _, flag := range flags {
			if !regexp.MustCompile(flag + `[^a-z-]`).MatchString(manual) {
				t.Errorf("%s %s is not documented", command, flag)
			}
		}
	}
}
