// Package embed holds the tests that keep the Helm charts, the values schema and
// the admission policy in agreement with the Go packages. They run the real helm
// and kube-apiserver.
package embed
