// Package settings is the catalogue of topic, group and broker settings: their names,
// types, defaults and rules, and which of several values is in force.
//
// A value comes from the first of these [Layers] that has one: the topic or group, the
// cluster's record for this broker, its record for all brokers, the node's
// command line ([Static]), and the default. Only checked values in canonical form
// enter a layer, so reading one cannot fail.
//
// Everything here is immutable and may be used from any thread. Read
// definition.go first, then layers.go.
package settings
