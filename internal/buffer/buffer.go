// Package buffer reuses the memory of slices that are filled again and again.
package buffer

// Resize returns n elements, in the memory of s if that is enough. They are zero unless
// they have been written. Unlike slices.Grow it never copies, which would touch every
// byte of a page of a hundred megabytes.
func Resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+n/8)
	}
	return s[:n]
}
