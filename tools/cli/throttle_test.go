package cli

import "testing"

func TestThrottlesReadAsQuotasDo(t *testing.T) {
	for text, want := range map[string]int64{"1KiB": 1024, "50MB/s": 50e6, "60 MB/min": 1e6, "None": unthrottled, "default": 0} {
		var got throttle
		if err := got.Set(text); err != nil || got != (throttle{true, want}) {
			t.Errorf("%q gives %+v, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0", "1023", "10Mbit", "-1"} {
		if new(throttle).Set(text) == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
