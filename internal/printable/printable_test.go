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

func TestShorten(t *testing.T) {
	for text, want := range map[string]string{"": "", "äöü": "äöü", "äöüß": "äö…"} {
		if got := Shorten(text, 3); got != want {
			t.Errorf("Shorten(%q, 3) = %q, want %q", text, got, want)
		}
	}
}
