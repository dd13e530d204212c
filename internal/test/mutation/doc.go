// Package mutation shows that the simulation in package proof can fail. It removes one
// guard of the client at a time, in an overlay, and expects the simulation to notice.
package mutation
