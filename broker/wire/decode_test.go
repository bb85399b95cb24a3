package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLearnedLayoutsFitEveryRequest(t *testing.T) {
	forEveryRequest(20, func(h Header, req kmsg.Request) {
		body := req.AppendTo(nil)
		r := reader{rest: body, flexible: req.IsFlexible(), elements: plenty}
		if r.skip(&layouts[h.Key]()[h.Version]); r.err != nil || len(r.rest) > 0 {
			t.Fatalf("%s %d: %d bytes left, with error %v", h.Key.Name(), h.Version, len(r.rest), r.err)
		}
		got, err := Decode(h, append(body, "ignored"...), plenty)
		if err != nil || !bytes.Equal(got.AppendTo(nil), body) {
			t.Fatalf("%s %d: decoded %+v, %v; want %+v", h.Key.Name(), h.Version, got, err, req)
		}
		wantCutsRefused(t, h, body, func(cut []byte) error {
			_, err := Decode(h, cut, plenty)
			return err
		})
	})
}

func TestElementsAreCountedAcrossArraysAndTags(t *testing.T) {
	req := kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Partitions: make([]kmsg.DeleteRecordsRequestTopicPartition, 3)},
		{Partitions: make([]kmsg.DeleteRecordsRequestTopicPartition, 4)},
	}}
	req.UnknownTags.Set(9, nil)
	for limit, want := range map[int]error{10: nil, 9: ErrTooManyElements} {
		if _, err := Decode(Header{Key: kmsg.DeleteRecords, Version: 2}, req.AppendTo(nil), limit); !errors.Is(err, want) {
			t.Errorf("limit %d: got %v, want %v", limit, err, want)
		}
	}
}

func TestBadRequestsAreRefusedBeforeTheyTakeMemory(t *testing.T) {
	million, empties := binary.BigEndian.AppendUint32(nil, 1e6), make([]byte, 2e6)
	for name, tc := range map[string]struct {
		h    Header
		body []byte
		want error
	}{
		"true count":       {Header{Key: kmsg.Metadata, Version: 1}, slices.Concat(million, empties), ErrTooManyElements},
		"lying count":      {Header{Key: kmsg.Metadata, Version: 1}, million, ErrMalformed},
		"lying tag count":  {Header{Key: kmsg.ApiVersions, Version: 3}, []byte{1, 1, 0xff, 0xff, 0xff, 0xff, 0x07}, ErrMalformed},
		"many tags":        {Header{Key: kmsg.ApiVersions, Version: 3}, slices.Concat([]byte{1, 1, 0xff, 0xff, 0x03}, empties), ErrTooManyElements},
		"long string":      {Header{Key: kmsg.ApiVersions, Version: 3}, slices.Concat([]byte{0xff, 0xff, 0x03}, empties), ErrMalformed},
		"null string":      {Header{Key: kmsg.FindCoordinator}, []byte{0xff, 0xff}, ErrMalformed},
		"new version":      {Header{Key: kmsg.Metadata, Version: 99}, nil, ErrVersion},
		"negative version": {Header{Key: kmsg.Metadata, Version: -1}, nil, ErrVersion},
		"unknown key":      {Header{Key: 999}, nil, ErrUnknownKey},
	} {
		_, _ = Decode(tc.h, nil, 0) // learns the layout
		var err error
		if n := allocated(func() { _, err = Decode(tc.h, tc.body, 1000) }); n > 64<<10 || !errors.Is(err, tc.want) {
			t.Errorf("%s: took %d bytes, with error %v; want %v", name, n, err, tc.want)
		}
	}
}
