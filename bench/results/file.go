package results

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// Read decodes a file that Save wrote.
func Read(path string) (*Run, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Run
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%s is not a benchmark result: %w", path, err)
	}
	if len(r.Samples) == 0 {
		return nil, fmt.Errorf("%s holds no samples", path)
	}
	return &r, nil
}

// Save replaces the file at path in one step, making its directory if need be.
func (r *Run) Save(path string) error {
	data, err := r.encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", data, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// encode gives each sample one line, which keeps the file small and fit for grep.
func (r *Run) encode() ([]byte, error) {
	header := *r
	header.Samples = nil
	out, err := json.MarshalIndent(header, "", "  ")
	if err != nil {
		return nil, err
	}
	out = append(bytes.TrimSuffix(out, []byte("\n}")), ",\n  \"samples\": ["...)
	for i, s := range r.Samples {
		line, err := json.Marshal(s)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(out, "\n    "...), line...)
	}
	return append(out, "\n  ]\n}\n"...), nil
}
