// Seals a key to a dock, as sealing.Seal does. Nothing here needs a secure context.
import { blake2b, hsalsa, secretbox, x25519 } from "./noble.js";

const minCharacters = 8;
const maxBytes = 64 << 10;

const utf8 = (text) => new TextEncoder().encode(text);
const words = (bytes) => new Uint32Array(bytes.slice().buffer);
const concat = (a, b) => Uint8Array.from([...a, ...b]);
const fromBase64 = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
const toBase64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

// checkValue throws for a value that sealing.NewSecret refuses.
export function checkValue(value) {
  if (utf8(value).length > maxBytes) throw new Error("The key is over 64 KiB. Check that you pasted the key alone.");
  if (/[\0\p{Surrogate}]/u.test(value)) throw new Error("The key is not plain text. Encode a binary key as base64.");
  if ([...value].length < minCharacters) throw new Error("The key has fewer than 8 characters, so it cannot be masked. Use a longer one.");
}

// sealBox is libsodium's crypto_box_seal.
function sealBox(message, recipient) {
  const { secretKey, publicKey } = x25519.keygen();
  const key = new Uint32Array(8);
  hsalsa(words(utf8("expand 32-byte k")), words(x25519.getSharedSecret(secretKey, recipient)), new Uint32Array(4), key);
  const nonce = blake2b(concat(publicKey, recipient), { dkLen: 24 });
  return concat(publicKey, secretbox(new Uint8Array(key.buffer), nonce).seal(message));
}

// seal returns a sealing.Box. It and the dock's public key are in base64.
export function seal(publicKey, { name, value, destinations }) {
  return toBase64(sealBox(utf8(JSON.stringify({ version: 1, name, value, destinations })), fromBase64(publicKey)));
}
