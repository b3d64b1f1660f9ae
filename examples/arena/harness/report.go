package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/reckon/reckon/examples/arena/game"
)

// report is the outcome of a run. README.md explains each key.
type report struct {
	Clients        int     `json:"clients"`
	Entities       int     `json:"entities"`
	TicksPerSecond float64 `json:"ticks_per_second"`
	TickP99        float64 `json:"tick_ms_p99"`
	DownBytes      float64 `json:"down_bytes_per_client_s"`
	*Checks
	*Handoffs
	*Pressure
	Types map[string]*typeReport `json:"types,omitempty"`

	connected int // of the Clients, those that have not left
	inView    float64
	board     game.Scoreboard
}

// Checks is the part of a report that needs the server and the bots in one process.
type Checks struct {
	Compared     int     `json:"compared"`
	Mismatches   int     `json:"mismatches"`
	ErrorP99     float64 `json:"error_m_p99"`
	PathErrorP99 float64 `json:"path_error_m_p99"`
	MaxStaleness float64 `json:"max_staleness_ms"`
}

// Pressure is the part of a report that tells how far the clients' pictures are coarsened to fit.
type Pressure struct {
	Mean     float64            `json:"pressure_mean"`
	Max      float64            `json:"pressure_max"`
	ByClient map[string]float64 `json:"pressure_by_client"`
}

func (r report) String() string {
	var pressure string
	if r.Pressure != nil {
		pressure = fmt.Sprintf(", pressure %.1f (at most %.1f)", r.Mean, r.Max)
	}
	return fmt.Sprintf("%d clients see %.0f of %d | %.1f Hz, p99 %.1f ms | %.0f B/s each%s | %s %d, %s %d",
		r.connected, r.inView, r.Entities, r.TicksPerSecond, r.TickP99, r.DownBytes, pressure,
		game.TeamNames[0], r.board.Points[0], game.TeamNames[1], r.board.Points[1])
}

func (r report) write(w io.Writer, asJSON bool) error {
	if asJSON && r.Handoffs != nil {
		// Across processes, the drawn error and the staleness are not measured. These hide their keys.
		return json.NewEncoder(w).Encode(struct {
			report
			ErrorP99     *float64 `json:"error_m_p99,omitempty"`
			PathErrorP99 *float64 `json:"path_error_m_p99,omitempty"`
			MaxStaleness *float64 `json:"max_staleness_ms,omitempty"`
		}{report: r})
	}
	if asJSON {
		return json.NewEncoder(w).Encode(r)
	}
	text := fmt.Sprintln(r)
	if h := r.Handoffs; h != nil {
		text = fmt.Sprintf("%d clients | %d compared, %d mismatches | %d handoffs, %d lost, %d duplicated\n",
			r.Clients, r.Compared, r.Mismatches, h.Count, h.Lost, h.Duplicated)
	} else if r.Checks != nil {
		text += fmt.Sprintf("%d compared, %d mismatches | drawn within %.2f m, and %.2f m of the path (p99) | fields at most %.0f ms old\n",
			r.Compared, r.Mismatches, r.ErrorP99, r.PathErrorP99, r.MaxStaleness)
	}
	if len(r.Types) > 0 {
		text += typeTable(r.Types)
	}
	if isTerminal(w) {
		text = clearLine + text
	}
	_, err := io.WriteString(w, text)
	return err
}

const clearLine = "\r\x1b[K"

// statusLine returns a function that shows a report: in place on a terminal, and else line by line.
func statusLine(w io.Writer) func(report) {
	if isTerminal(w) {
		// With wrapping off, a narrow window cuts the line short rather than scrolling.
		return func(r report) { fmt.Fprint(w, clearLine, "\x1b[?7l", r, "\x1b[?7h") }
	}
	return func(r report) { fmt.Fprintln(w, r) }
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
