// Package ginkgo shows specs that run on the fake in real time, as Ginkgo cannot use virtual time.
package ginkgo
