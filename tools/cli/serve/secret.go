package serve

import (
	"bytes"
)

const (
	minSecretBytes = 16
	maxSecretBytes = 4096

	makeSecret = `make one with "head -c 32 /dev/urandom | base64 > FILE", and copy it to every node`
)

func (p *plan) planSecret(vs values) (err error) {
	peers := &p.node.Peers
	if path, ok := vs.one("cluster-secret-file"); ok {
		peers.Secret, err = readSecret(path)
		return err
	}
	if !peers.Listen.Addr().IsLoopback() {
		return vs["peer-listen"][0].errorf("whoever reaches %s could join the cluster, so it needs --cluster-secret-file FILE; %s", peers.Listen, makeSecret)
	}
	return nil
}

// readSecret drops what editors add, so that a secret survives being pasted.
func readSecret(path value) ([]byte, error) {
	text, err := readBounded(path, maxSecretBytes, "secret")
	if err != nil {
		return nil, err
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	secret := bytes.TrimSpace(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	switch {
	case bytes.HasPrefix(secret, []byte("\xff\xfe")), bytes.HasPrefix(secret, []byte("\xfe\xff")):
		return nil, path.errorf("%q is UTF-16, so it would not match a plain copy; save it as UTF-8", path.text)
	case len(secret) == 0:
		return nil, path.errorf("%q is empty; %s", path.text, makeSecret)
	case len(secret) < minSecretBytes:
		return nil, path.errorf("the secret in %q has %d bytes, and needs at least %d; %s", path.text, len(secret), minSecretBytes, makeSecret)
	}
	return secret, nil
}
