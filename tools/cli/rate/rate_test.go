package rate

import (
	"strings"
	"testing"

	"millrace/coordinator/access"
)

func TestRatesReadAsPeopleWriteThem(t *testing.T) {
	for _, test := range []struct {
		kind  access.QuotaKind
		text  string
		want  float64
		shown string
	}{
		{access.ProduceBytes, "10MB/s", 1e7, "10 MB/s"},
		{access.ProduceBytes, " 10 MiB / sec ", 10 << 20, "10 MiB/s"},
		{access.FetchBytes, "1.5GB", 1.5e9, "1,500 MB/s"},
		{access.FetchBytes, "60MB/min", 1e6, "1 MB/s"},
		{access.FetchBytes, "1234567", 1234567, "1,234,567 B/s"},
		{access.RequestTime, "12.5 %", 12.5, "12.5%"},
		{access.RequestTime, "200", 200, "200%"},
		{access.Mutations, "20/min", 1. / 3, "0.333333/s"},
		{access.ConnectionRate, "7200/h", 2, "2/s"},
		{access.ConnectionRate, "None", 0, "0/s"},
	} {
		if got, err := Parse(test.kind, test.text); got != test.want || err != nil || Format(test.kind, got) != test.shown {
			t.Errorf("%q: got %v (%s), %v; want %v (%s)", test.text, got, Format(test.kind, got), err, test.want, test.shown)
		}
	}
}

func TestADoubtfulRateIsRefused(t *testing.T) {
	for kind, tests := range map[access.QuotaKind]map[string]string{
		access.ProduceBytes: {
			"10Mb/s": "may mean bits", "10Mbps": "may mean bits", "10mbit": "may mean bits", "1,5MB": "such as 10MB/s",
			"": "such as", "-1": "such as", "10MB/": "such as", "10MB/day": "such as", "0": "above 0", "1/h": "above 0",
		},
		access.RequestTime:    {"50%/s": "such as 50%", "NaN": "such as", "1e3": "such as", "0%": "above 0"},
		access.Mutations:      {"Inf": "such as", "0x10": "such as", "5MB": "such as"},
		access.ConnectionRate: {"30/min": "whole number", "3000000000": "whole number"},
	} {
		for text, want := range tests {
			if got, err := Parse(kind, text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%v %q: got %v, %v; want %q", kind, text, got, err, want)
			}
		}
	}
}
