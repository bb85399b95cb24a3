// Package recordjson is the form that a record has in a line of JSON.
//
// Parse undoes From exactly: bytes, null against empty, the headers' order and the
// timestamp. It refuses whatever it would have to guess at.
package recordjson
