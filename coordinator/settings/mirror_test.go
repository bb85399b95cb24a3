package settings

import "testing"

func TestMirrorSourceSurvivesBeingStored(t *testing.T) {
	want := MirrorSource{"east/1", [16]byte{0: 0xfb, 15: 0xff}, "a.b-c_d"}
	stored, err := Topics.Edit(nil, []Edit{{Name: MirrorSourceName, Value: new(want.String())}})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := ParseMirrorSource(stored[MirrorSourceName]); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestBadMirrorSettingsAreRefused(t *testing.T) {
	for _, name := range []string{MirrorSourceName, MirrorStateName} {
		for _, value := range []string{"east", "east/short/orders", "following,sealed"} {
			if _, err := Topics.Edit(nil, []Edit{{Name: name, Value: &value}}); err == nil {
				t.Errorf("%s=%s is accepted", name, value)
			}
			if _, err := ParseMirrorSource(value); err == nil {
				t.Errorf("%s is parsed", value)
			}
		}
	}
}
