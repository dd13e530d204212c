// Package mock holds gomock mocks of package stackit's role interfaces.
//
// They suit a test of which calls some code makes. A test of what the code does
// to a cloud is better served by package fake, which runs the real client.
package mock
