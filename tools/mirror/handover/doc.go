// Package handover is what an operator does with a mirror: watch it (Status), trust it (Check),
// make its target the primary (Promotion), and turn the old primary into a copy (Failback).
//
// All state is in the target's topic settings and logs, so any step can be repeated after an
// interruption, and none needs to reach a running mirror. Read sites.go first.
package handover
