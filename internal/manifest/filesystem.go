package manifest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// FileSystem holds files under paths as the user types them, which fs.FS does not allow.
// Every method follows symbolic links.
type FileSystem interface {
	Open(path string) (fs.File, error)
	Stat(path string) (fs.FileInfo, error)
	// ReadDir sorts the entries by name.
	ReadDir(path string) ([]fs.DirEntry, error)
	// RealPath returns an absolute path, with no link in it if the file exists.
	RealPath(path string) string
}

// OS is the machine's own FileSystem.
type OS struct{}

// Open implements FileSystem.
func (OS) Open(path string) (fs.File, error) { return os.Open(path) }

// Stat implements FileSystem.
func (OS) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// ReadDir implements FileSystem.
func (OS) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// RealPath implements FileSystem.
func (OS) RealPath(path string) string {
	// filepath.Abs would take ".." for the folder above a link to the working directory.
	if workDir, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = workDir + string(filepath.Separator) + path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

// cause drops the operation and path that the os package puts in its errors.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
