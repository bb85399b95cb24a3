// Package wire encodes the controller's messages, which are few and small, from
// their Go types. So the order of a type's exported fields is part of the format.
//
//	bool      one byte, 0 or 1
//	signed    zigzag varint
//	unsigned  varint
//	float64   its IEEE 754 bits, as unsigned
//	string    number of bytes, then the bytes
//	pointer   0 for nil, or 1 and the value
//	slice     0 for nil, or one more than the number of items, then the items
//	map       as a slice of keys and values, in order of key; keys are strings
//	array     the items
//	struct    the exported fields, in order
//
// Unlike JSON it keeps text that is not UTF-8, and unlike gob it tells nil from empty
// and gives equal values equal bytes.
package wire
