// Package quota holds clients to their rates.
//
// A budget is one number: the time by which all that was charged to it will have been
// paid for. Every shard charges the same number, with one atomic operation, so a quota
// holds however its connections are spread. The node's [Ledger] has the budgets, and may
// be used from any loop.
//
// A [Meter] belongs to one connection. It gives each request a turn before the request's
// bytes are read, so one that waits holds no memory, and says for how long the client is
// told to pause afterwards (KIP-219).
//
// Times are those of Loop.Elapsed, which all loops share. Read budget.go first, then
// meter.go. docs/tenants.md describes the behaviour.
package quota
