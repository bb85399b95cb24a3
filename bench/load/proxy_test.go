package load_test

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A proxy stands between the load generator and the broker, and misbehaves.
type proxy struct {
	t        *testing.T
	listener net.Listener
	// onProduce and onFetch may replace the batches of partition 0.
	onProduce, onFetch func(batches []byte) []byte
	// gate stops all traffic while it is locked.
	gate sync.RWMutex

	mu    sync.Mutex
	conns []net.Conn
	dead  bool
}

func (p *proxy) serve(broker string) {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", broker)
		if err != nil {
			client.Close()
			continue
		}
		p.track(client, server)
		var asked sync.Map // Correlation id to request.
		go p.pipe(client, server, func(frame []byte) []byte { return p.request(frame, &asked) })
		go p.pipe(server, client, func(frame []byte) []byte { return p.response(frame, &asked) })
	}
}

func (p *proxy) track(conns ...net.Conn) {
	p.mu.Lock()
	p.conns = append(p.conns, conns...)
	dead := p.dead
	p.mu.Unlock()
	if dead {
		p.die()
	}
}

// die drops every connection and refuses new ones.
func (p *proxy) die() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dead = true
	p.listener.Close()
	for _, c := range p.conns {
		c.Close()
	}
}

func (p *proxy) pipe(from, to net.Conn, edit func([]byte) []byte) {
	defer to.Close()
	for {
		var size uint32
		if binary.Read(from, binary.BigEndian, &size) != nil {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(from, frame); err != nil {
			return
		}
		frame = kbin.AppendBytes(nil, edit(frame))
		p.gate.RLock()
		_, err := to.Write(frame)
		p.gate.RUnlock()
		if err != nil {
			return
		}
	}
}

func (p *proxy) request(frame []byte, asked *sync.Map) []byte {
	r := kbin.Reader{Src: frame}
	req := kmsg.RequestForKey(r.Int16())
	req.SetVersion(r.Int16())
	asked.Store(r.Int32(), req)
	produce, ok := req.(*kmsg.ProduceRequest)
	if !ok || p.onProduce == nil {
		return frame
	}
	r.NullableString()
	header := p.decode(frame, &r, req.IsFlexible(), produce.ReadFrom)
	for i, partition := range produce.Topics[0].Partitions {
		if partition.Partition == 0 {
			produce.Topics[0].Partitions[i].Records = p.onProduce(partition.Records)
		}
	}
	return produce.AppendTo(header)
}

func (p *proxy) response(frame []byte, asked *sync.Map) []byte {
	r := kbin.Reader{Src: frame}
	req, _ := asked.LoadAndDelete(r.Int32())
	fetch, ok := req.(*kmsg.FetchRequest)
	if !ok || p.onFetch == nil {
		return frame
	}
	resp := fetch.ResponseKind().(*kmsg.FetchResponse)
	header := p.decode(frame, &r, resp.IsFlexible(), resp.ReadFrom)
	for _, topic := range resp.Topics {
		for i, partition := range topic.Partitions {
			if partition.Partition == 0 && len(partition.RecordBatches) > 0 {
				topic.Partitions[i].RecordBatches = p.onFetch(partition.RecordBatches)
			}
		}
	}
	return resp.AppendTo(header)
}

// decode reads the body that follows r's tagged fields, and returns a copy of the header.
func (p *proxy) decode(frame []byte, r *kbin.Reader, flexible bool, read func([]byte) error) []byte {
	if flexible {
		kmsg.SkipTags(r)
	}
	if err := read(r.Src); err != nil {
		p.t.Errorf("the proxy cannot read a message: %v", err)
	}
	return append([]byte(nil), frame[:len(frame)-len(r.Src)]...)
}

// editBatches passes each whole, uncompressed batch through edit, and then makes
// its length, count and checksum right again.
func editBatches(in []byte, edit func(*kmsg.RecordBatch, []kmsg.Record) []kmsg.Record) []byte {
	out := []byte{}
	for {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(in) != nil {
			return out
		}
		in = in[12+batch.Length:]
		records := edit(&batch, splitRecords(batch.Records))
		batch.Records, batch.NumRecords = nil, int32(len(records))
		for _, record := range records {
			record.Length = 0
			record.Length = int32(len(record.AppendTo(nil)) - 1)
			batch.Records = record.AppendTo(batch.Records)
		}
		batch.Length = int32(49 + len(batch.Records))
		batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[21:], crc32.MakeTable(crc32.Castagnoli)))
		out = batch.AppendTo(out)
	}
}

func splitRecords(in []byte) []kmsg.Record {
	var records []kmsg.Record
	for {
		var record kmsg.Record
		if record.ReadFrom(in) != nil {
			return records
		}
		in = in[kbin.VarintLen(record.Length)+int(record.Length):]
		records = append(records, record)
	}
}
