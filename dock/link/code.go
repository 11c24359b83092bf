package link

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
)

const (
	// codeAlphabet is Crockford's base 32, which leaves out I, L, O and U.
	codeAlphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	codeLength   = 12
)

// A PairingCode is 60 random bits, written like 7KQ2-M9XD-04TB.
type PairingCode string

// NewPairingCode returns a random code.
func NewPairingCode() PairingCode {
	symbols := make([]byte, codeLength)
	rand.Read(symbols)
	for i, random := range symbols {
		symbols[i] = codeAlphabet[int(random)%len(codeAlphabet)]
	}
	return grouped(string(symbols))
}

// ParsePairingCode reads a typed code, forgiving case, spaces, dashes and look-alike letters.
func ParsePairingCode(typed string) (PairingCode, error) {
	symbols := strings.Map(func(r rune) rune {
		switch r = unicode.ToUpper(r); {
		case unicode.IsSpace(r) || unicode.In(r, unicode.Dash, unicode.Cf):
			return -1
		case r == 'O':
			return '0'
		case r == 'I' || r == 'L':
			return '1'
		case r == 'U':
			return 'V'
		}
		return r
	}, typed)
	if len(symbols) != codeLength || strings.Trim(symbols, codeAlphabet) != "" {
		return "", fmt.Errorf("a pairing code is %d letters and digits, like 7KQ2-M9XD-04TB; copy it from the console's Docks page", codeLength)
	}
	return grouped(symbols), nil
}

func grouped(symbols string) PairingCode {
	return PairingCode(symbols[:4] + "-" + symbols[4:8] + "-" + symbols[8:])
}

// Digest returns what a console stores in the code's place.
func (c PairingCode) Digest() string {
	sum := sha256.Sum256([]byte(c))
	return hex.EncodeToString(sum[:])
}
