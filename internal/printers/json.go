package printers

import (
	"encoding/json"
	"io"
)

// WriteJSON writes a command's result as one indented object.
func WriteJSON[T any](w io.Writer, result T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
