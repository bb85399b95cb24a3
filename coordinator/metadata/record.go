package metadata

import (
	"fmt"
	"reflect"
)

// A Record is one change to the metadata. An image keeps the slices and maps of
// the records applied to it, so they must not be written afterwards.
type Record interface {
	// fields names what is encoded, in order.
	fields(*codec)
	// apply checks every precondition before it changes anything.
	apply(*Draft) *Error
}

// kinds makes an empty record of each kind. The positions are stored on disk: a
// record that needs other fields is a new kind, added at the end.
var kinds = []func() Record{
	func() Record { return new(RegisterBroker) },
	func() Record { return new(SetBrokerSettings) },
	func() Record { return new(ReserveProducerIDs) },
	func() Record { return new(CreateTopic) },
	func() Record { return new(AddPartitions) },
	func() Record { return new(SetTopicSettings) },
	func() Record { return new(DeleteTopic) },
	func() Record { return new(ConfirmRemoved) },
	func() Record { return new(SetGroupSettings) },
	func() Record { return new(FenceBroker) },
	func() Record { return new(UnfenceBroker) },
	func() Record { return new(UnregisterBroker) },
	func() Record { return new(AlterISR) },
	func() Record { return new(ReportReplica) },
	func() Record { return new(ElectLeader) },
	func() Record { return new(Reassign) },
	func() Record { return new(FinalizeFormat) },
	func() Record { return new(AddRules) },
	func() Record { return new(RemoveRules) },
	func() Record { return new(SetUser) },
	func() Record { return new(InstallSuperuser) },
	func() Record { return new(SetQuotas) },
	func() Record { return new(SetTenant) },
	func() Record { return new(ReportStored) },
	func() Record { return new(MoveReplica) },
	func() Record { return new(RewindPartition) },
}

var kindOf = func() map[reflect.Type]int32 {
	positions := map[reflect.Type]int32{}
	for i, empty := range kinds {
		positions[reflect.TypeOf(empty())] = int32(i)
	}
	return positions
}()

// EncodeRecords returns records as the data of one log entry.
func EncodeRecords(records []Record) []byte {
	return encode(func(c *codec) { list(c, &records, recordFields) })
}

// DecodeRecords is the inverse of EncodeRecords. The result does not alias data.
func DecodeRecords(data []byte) (records []Record, err error) {
	if err := decode(data, func(c *codec) { list(c, &records, recordFields) }); err != nil {
		return nil, err
	}
	return records, nil
}

func recordFields(c *codec, r *Record) {
	var kind int32
	if !c.decoding {
		kind = kindOf[reflect.TypeOf(*r)]
	}
	number(c, &kind)
	if c.decoding {
		if kind < 0 || int(kind) >= len(kinds) {
			c.fail(fmt.Errorf("record kind %d: %w", kind, ErrNewer))
			return
		}
		*r = kinds[kind]()
	}
	(*r).fields(c)
}
