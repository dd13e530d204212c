// Package bench counts the requests and bytes of the two reference providers, in virtual time and
// beside a model of STACKIT's own. Its tests check the counts against their targets; `make bench`
// prints the main tables of docs/performance.md.
package bench
