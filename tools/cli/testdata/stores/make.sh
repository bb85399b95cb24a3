#!/bin/sh
# Makes the stores in this directory with the tools that users have. They guard nothing.
set -eu
cd "$(dirname "$0")"
rm -f ./*.pem ./*.key ./*.p12 ./*.jks
issue() {
	name=$1
	shift
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 36500 -subj "/CN=$name" -keyout "$name.key" -out "$name.pem" "$@"
}
issue ca
for name in node alice; do
	issue $name -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:$name.invalid"
done
openssl pkcs8 -topk8 -in alice.key -passout pass:key-secret -out alice-encrypted.key
openssl pkcs12 -export -in alice.pem -inkey alice.key -certfile ca.pem -name alice -passout pass:store-secret -out alice.p12
keytool -importkeystore -srckeystore alice.p12 -srcstorepass store-secret -srcalias alice \
	-destkeystore alice.jks -deststoretype JKS -deststorepass store-secret -destkeypass key-secret
keytool -importcert -noprompt -file ca.pem -keystore trust.jks -storetype JKS -storepass trust-secret
keytool -importcert -noprompt -file ca.pem -keystore trust.p12 -storetype PKCS12 -storepass trust-secret
rm ca.key
