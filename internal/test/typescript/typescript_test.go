package typescript

import (
	"context"
	"flag"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	arena "github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/internal/proto/gen"
	described "github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/ws"
)

const client = "../../../clients/js"

// project is a game's folder, with the npm package installed.
type project struct{ dir, tsc string }

func run(t *testing.T, dir, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// newProject packs a copy of the client, so that the checkout stays clean, and installs that.
func newProject(t *testing.T) project {
	modules, err := filepath.Abs(client + "/node_modules")
	require.NoError(t, err)
	p := project{t.TempDir(), filepath.Join(modules, "typescript/bin/tsc")}
	if _, err := os.Stat(p.tsc); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this test needs Node and TypeScript: run npm ci in clients/js")
	}
	source := t.TempDir()
	require.NoError(t, os.CopyFS(source+"/src", os.DirFS(client+"/src")))
	require.NoError(t, os.Symlink(modules, source+"/node_modules"))
	for _, name := range []string{"package.json", "tsconfig.json"} {
		require.NoError(t, os.WriteFile(filepath.Join(source, name), []byte(read(t, filepath.Join(client, name))), 0o600))
	}
	run(t, source, "npm", "pack", "--offline", "--pack-destination", p.dir)
	packed, err := filepath.Glob(p.dir + "/*.tgz")
	require.NoError(t, err)
	p.write(t, "package.json", `{"type": "module"}`)
	run(t, p.dir, "npm", "install", "--offline", "--no-audit", "--no-fund", packed[0])
	return p
}

func (p project) write(t *testing.T, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

func (p project) generate(t *testing.T, name string, s *entity.Schema, args ...string) {
	flags := flag.NewFlagSet("", flag.PanicOnError)
	generator := gen.Languages[0].Setup(flags)
	require.NoError(t, flags.Parse(args))
	source, err := generator.Generate((*described.Schema)(s).Describe())
	require.NoError(t, err)
	p.write(t, name, string(source))
}

// serve runs a room until the test ends, and returns its URL.
func serve(t *testing.T, m *replica.Manager, step func(time.Duration)) string {
	listener, err := ws.NewListener(ws.Config{})
	require.NoError(t, err)
	m.Serve(listener)
	server := httptest.NewServer(listener)
	t.Cleanup(server.Close)
	t.Cleanup(func() { m.Close() })
	go func() { _ = m.Run(context.Background(), step) }() // until Close
	return "ws" + strings.TrimPrefix(server.URL, "http")
}

// One run of tsc checks every program, since it is slow to start. A line that must not compile has
// @ts-expect-error, which is itself an error if the line does.
func TestTypeScript(t *testing.T) {
	p := newProject(t)
	p.generate(t, "kinds.ts", schema)
	p.generate(t, "small.ts", schema, "-no-bigint")
	p.generate(t, "empty.ts", entity.NewSchema(""))
	p.generate(t, "game.ts", arena.Schema)
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata")))
	var snippets []string
	for _, match := range regexp.MustCompile("(?s)```ts\r?\n(.*?)```").FindAllStringSubmatch(read(t, "../../../docs/typescript.md"), -1) {
		snippets = append(snippets, match[1])
	}
	require.Greater(t, len(snippets), 1)
	p.write(t, "main.ts", snippets[0])
	p.write(t, "snippets.ts", strings.Join(snippets, "\n"))
	run(t, p.dir, "node", p.tsc, "--strict", "--module", "nodenext", "--target", "es2022", "--skipDefaultLibCheck",
		"node.d.ts", "play.ts", "mistakes.ts", "main.ts", "snippets.ts")

	t.Run("values are as their types say, both ways", func(t *testing.T) {
		m, err := replica.NewManager(schema, replica.Config{})
		require.NoError(t, err)
		full := fullThing
		things.Spawn(m, &full)
		things.Spawn(m, &thing{})
		echoed, confirmed, pads := make(chan letter, 2), make(chan bool, 1), make(chan pad, 1)
		letters.Handle(m, func(_ replica.From, l letter) { echoed <- l })
		find.Handle(m, func(replica.From, string) (*item, error) { return nil, nil })
		start.Handle(m, func(from replica.From, _ struct{}) (netid.ID, error) {
			return 5, confirm.Send(from.Peer, item{Kind: "axe"}, func(yes bool, _ error) { confirmed <- yes })
		})
		steer.Handle(m, func(peer *replica.Peer, value pad) {
			if len(pads) == 0 {
				pads <- value
				_, _ = letters.Send(peer, fullLetter), letters.Send(peer, letter{}) // or the program never ends
			}
		})
		run(t, p.dir, "node", "--experimental-websocket", "play.js", serve(t, m, nil))
		require.Equal(t, pad{entity.Vec2{X: 0.5, Y: -1}, true, player}, <-pads)
		require.True(t, <-confirmed)
		require.Equal(t, fullLetter.Items, (<-echoed).Items)
		require.Equal(t, player, (<-echoed).From)
	})

	t.Run("the manual's program joins the arena", func(t *testing.T) {
		m, err := replica.NewManager(arena.Schema, replica.Config{})
		require.NoError(t, err)
		url := serve(t, m, arena.New(m, arena.Config{Players: 1, NPCs: 10}).Step)
		p.write(t, "main.js", strings.ReplaceAll(read(t, p.dir+"/main.js"), "ws://127.0.0.1:8080/play", url))
		require.Regexp(t, `red 1 is at \d+\.\d, \d+\.\d with 100 HP`, run(t, p.dir, "node", "--experimental-websocket", "main.js"))
	})
}
