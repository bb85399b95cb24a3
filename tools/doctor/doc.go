// Package doctor is "millrace doctor": it says whether this machine is fit to run a node, and how
// to fix what is not.
//
// The probe files gather facts, and the judge files are plain functions from facts to findings.
package doctor
