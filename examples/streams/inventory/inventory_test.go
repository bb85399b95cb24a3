package main

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
	"millrace/streams/streamstest"
)

// A shop runs the topology with no broker. It has 20 of tea, and reorders lots of 10 at 5.
type shop struct {
	*testing.T
	driver    *streamstest.Driver
	stock     streams.Table[string, Stock]
	sales     streamstest.Input[string, Sale]
	shipments streamstest.Input[string, Shipment]
}

func openShop(t *testing.T) *shop {
	app := streams.New(config)
	s := &shop{T: t, stock: build(app)}
	var err error
	s.driver, err = streamstest.New(app,
		streamstest.Partitions("products", 3), streamstest.Partitions("sales", 3), streamstest.Partitions("shipments", 3))
	s.must(err)
	s.sales = streamstest.NewInput(s.driver, "sales", streams.String(), streams.JSON[Sale]())
	s.shipments = streamstest.NewInput(s.driver, "shipments", streams.String(), streams.JSON[Shipment]())
	products := streamstest.NewInput(s.driver, "products", streams.String(), streams.JSON[Product]())
	s.must(products.Send("tea", Product{ReorderAt: 5, Lot: 10}))
	s.must(s.shipments.Send("tea", Shipment{20}))
	return s
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) sell(items ...Item) { s.must(s.sales.Send("receipt", Sale{items})) }

// want checks a product's level, and the reorders since the last check.
func (s *shop) want(sku string, onHand, onOrder int64, reorders ...int64) {
	s.Helper()
	level, _, err := s.stock.Get(sku)
	s.must(err)
	records, err := streamstest.NewOutput(s.driver, "reorders", streams.String(), streams.JSON[Reorder]()).Read()
	s.must(err)
	var got []int64
	for _, r := range records {
		got = append(got, r.Value.Quantity)
	}
	if level.OnHand != onHand || level.OnOrder != onOrder || !slices.Equal(got, reorders) {
		s.Fatalf("%s is at %+v after reorders of %v; want %d on hand and %d on order after %v", sku, level, got, onHand, onOrder, reorders)
	}
}

func TestAShortageIsReorderedOnce(t *testing.T) {
	s := openShop(t)
	s.sell(Item{"tea", 14})
	s.want("tea", 6, 0)
	s.sell(Item{"tea", 1})
	s.want("tea", 5, 10, 10)

	s.driver.Restart()
	s.sell(Item{"tea", 2})
	s.want("tea", 3, 10)
	s.must(s.shipments.Send("tea", Shipment{10}))
	s.want("tea", 13, 0)
}

func TestALargeSaleReordersEnoughLots(t *testing.T) {
	s := openShop(t)
	s.sell(Item{"tea", 35})
	s.want("tea", -15, 30, 30)
}

func TestAnUnlistedProductIsCountedButNotReordered(t *testing.T) {
	s := openShop(t)
	s.sell(Item{"tea", 1}, Item{"jam", 2})
	s.want("tea", 19, 0)
	s.want("jam", -2, 0)
}

func TestBadRecordsAreRejectedWhole(t *testing.T) {
	s := openShop(t)
	s.sell(Item{"tea", 18}, Item{"jam", 0})
	s.sell()
	s.must(s.shipments.Send("tea", Shipment{-1}))
	s.must(s.driver.Send(&kgo.Record{Topic: "sales", Value: []byte("two teas")}))
	s.want("tea", 20, 0)
	if rejected, err := s.driver.Read("rejected"); len(rejected) != 4 {
		t.Fatalf("%d records were rejected (%v), want 4", len(rejected), err)
	}
}
