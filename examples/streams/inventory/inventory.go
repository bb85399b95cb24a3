package main

import (
	"errors"
	"fmt"

	"millrace/streams"
)

// A Product says when to reorder. Its key is the SKU, as is that of a Shipment, a Reorder and Stock.
type Product struct {
	ReorderAt int64 `json:"reorderAt"`
	Lot       int64 `json:"lot"` // The supplier sells multiples of it.
}

// A Sale is keyed by its receipt.
type Sale struct {
	Items []Item `json:"items"`
}

// An Item is a line of a Sale.
type Item struct {
	SKU      string `json:"sku"`
	Quantity int64  `json:"quantity"`
}

// A Shipment has arrived from a supplier.
type Shipment struct {
	Quantity int64 `json:"quantity"`
}

// A Reorder asks a supplier for more.
type Reorder struct {
	Quantity int64 `json:"quantity"`
}

// Stock is a product's level. OnHand is negative if more was sold than has arrived.
type Stock struct {
	OnHand  int64 `json:"onHand"`
	OnOrder int64 `json:"onOrder"`
	// Reordered is the part of OnOrder that the latest movement added.
	Reordered int64 `json:"reordered,omitempty"`
}

// A movement is goods in or, if Change is negative, out.
type movement struct {
	SKU     string
	Change  int64
	Product *Product // Nil if it is not in the catalogue.
}

const maxQuantity = 1_000_000

// build adds the topology to app, and returns the table for queries.
func build(app *streams.App) streams.Table[string, Stock] {
	text, movements := streams.String(), streams.JSON[movement]()
	products := streams.TableFrom(app, "products", text, streams.JSON[Product]())
	sales := streams.From(app, "sales", text, streams.JSON[Sale]())
	shipments := streams.From(app, "shipments", text, streams.JSON[Shipment]())

	moved := streams.FlatMap(sales, movements, goodsOut).Merge(streams.Map(shipments, movements, goodsIn))
	bySKU := streams.Rekey(moved, text, func(_ string, m movement) (string, error) { return m.SKU, nil })
	described := streams.LeftJoinTable(bySKU, products, "movements", movements, func(_ string, m movement, p *Product) (movement, error) {
		m.Product = p
		return m, nil
	})
	stock := streams.Aggregate(described, "levels", streams.JSON[Stock](), move)
	stock.To("stock")

	low := stock.Updates().Filter(func(_ string, s Stock) bool { return s.Reordered > 0 })
	streams.Map(low, streams.JSON[Reorder](), func(_ string, s Stock) (Reorder, error) { return Reorder{s.Reordered}, nil }).To("reorders")
	return stock
}

// goodsOut refuses the whole sale if any item is wrong, so that it can be corrected and sent again.
func goodsOut(_ string, sale Sale) (out []movement, err error) {
	if len(sale.Items) == 0 {
		return nil, errors.New("the sale has no items")
	}
	for _, item := range sale.Items {
		if err := check(item.SKU, item.Quantity); err != nil {
			return nil, err
		}
		out = append(out, movement{SKU: item.SKU, Change: -item.Quantity})
	}
	return out, nil
}

func goodsIn(sku string, s Shipment) (movement, error) {
	return movement{SKU: sku, Change: s.Quantity}, check(sku, s.Quantity)
}

func check(sku string, quantity int64) error {
	if sku == "" || quantity < 1 || quantity > maxQuantity {
		return fmt.Errorf("got %d of %q; want a SKU, and from 1 to %d of it", quantity, sku, maxQuantity)
	}
	return nil
}

// move counts what is on order as stock, so that a shortage is reordered once.
func move(_ string, m movement, s Stock) (Stock, error) {
	s.OnHand += m.Change
	if m.Change > 0 {
		s.OnOrder = max(0, s.OnOrder-m.Change)
	}
	s.Reordered = 0
	if p := m.Product; p != nil && p.Lot > 0 && s.OnHand+s.OnOrder <= p.ReorderAt {
		lots := (p.ReorderAt-s.OnHand-s.OnOrder)/p.Lot + 1
		s.Reordered = lots * p.Lot
		s.OnOrder += s.Reordered
	}
	return s, nil
}
