package printable

import "testing"

func TestControlCharactersBecomeVisible(t *testing.T) {
	const input = "a\x1b[2Jb\r\n\tç\u009b\u202ed\re"
	if got, want := Text(input), "a�[2Jb\n\tç��d�e"; got != want {
		t.Errorf("Text = %q, want %q", got, want)
	}
	if got, want := Line(input), "a�[2Jb ç��d e"; got != want {
		t.Errorf("Line = %q, want %q", got, want)
	}
}
