// Package podspec turns Pod objects into what scheduling needs to know of them:
// it validates and admits them, adds up their requests, and sorts a batch into
// classes of interchangeable pods.
//
// A [Pod] is compiled from its class key, never from the object, so no filter can
// read a field that the key leaves out. To use another field, list it in key.go.
//
// Its verdicts must equal the API server's, and may change only to follow it.
// The admission tests of internal/e2e/scheduling judge that on a real server.
package podspec
