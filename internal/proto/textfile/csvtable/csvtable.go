// Package csvtable reads columns of numbers from a CSV file, as a spreadsheet of any country saves it.
package csvtable

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/proto/textfile"
)

// decimalComma matches a number whose comma cannot be one that groups thousands.
var decimalComma = regexp.MustCompile(`\b(0,\d|\d{4,},\d|\d+,(\d{1,2}|\d{4,})\b)`)

// Read calls each with the values of every row, in the order of columns. The slice is reused. An error
// of its own or from each names the line.
//
// The first line that is not blank is the header. It names the columns in any order and letter case,
// and may have others. Commas, semicolons or tabs separate the values. With the last two, the numbers
// may have decimal commas, provided that at least one of them shows that this is what its comma is.
func Read(data []byte, columns []string, each func(values []float64) error) error {
	text, err := textfile.Decode(data)
	if err != nil {
		return err
	}
	r := csv.NewReader(strings.NewReader(text))
	r.Comma = separatorOf(text)
	r.FieldsPerRecord, r.TrimLeadingSpace, r.ReuseRecord = -1, r.Comma != '\t', true
	p := parser{columns: columns, decimalCommas: r.Comma != ',' && decimalComma.MatchString(text), values: make([]float64, len(columns))}
	for {
		record, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch {
		case strings.TrimSpace(strings.Join(record, "")) == "":
		case p.places == nil:
			err = p.parseHeader(record, r.Comma)
		default:
			err = p.parseRow(record)
			if err == nil {
				err = each(p.values)
			}
		}
		if err != nil {
			line, _ := r.FieldPos(0)
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

// separatorOf returns the separator that the first line has most of.
func separatorOf(text string) rune {
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return slices.MaxFunc([]rune{',', ';', '\t'}, func(a, b rune) int {
		return strings.Count(first, string(a)) - strings.Count(first, string(b))
	})
}

type parser struct {
	columns       []string
	decimalCommas bool
	places        []int // of the columns in a row; nil until the header has been read
	width         int
	values        []float64
}

func (p *parser) parseHeader(record []string, separator rune) error {
	header := make([]string, len(record))
	for i, name := range record {
		header[i] = strings.ToLower(strings.TrimSpace(name))
	}
	for _, name := range p.columns {
		at := slices.Index(header, name)
		if at < 0 || slices.Contains(header[at+1:], name) {
			return fmt.Errorf("the header %.60q needs one column %q: start the file with %s, separated by commas, semicolons or tabs",
				strings.Join(record, string(separator)), name, strings.Join(p.columns, ","))
		}
		p.places = append(p.places, at)
	}
	p.width = len(header)
	return nil
}

func (p *parser) parseRow(record []string) error {
	if len(record) != p.width {
		return fmt.Errorf("%d values, but the header has %d", len(record), p.width)
	}
	for i, name := range p.columns {
		text := strings.TrimSpace(record[p.places[i]])
		number := text
		if p.decimalCommas {
			number = strings.Replace(text, ",", ".", 1)
		}
		value, err := strconv.ParseFloat(number, 64)
		switch {
		case p.decimalCommas && strings.Contains(text, "."):
			return fmt.Errorf("%s is %.40q, but the file also has decimal commas: use one decimal mark, and do not group thousands", name, text)
		case err != nil && strings.Contains(text, ","):
			return fmt.Errorf("%s is %.40q, whose comma may group thousands or start decimals: write a number such as 1234.5", name, text)
		case err != nil || math.IsNaN(value) || math.IsInf(value, 0):
			return fmt.Errorf("%s is %.40q, which is not a number such as 12.5", name, text)
		}
		p.values[i] = value
	}
	return nil
}
