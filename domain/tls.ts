// How Node words a failed TLS handshake, whichever server it was with.

export const UNKNOWN_CA = /self.signed|unable to (verify|get)/;
export const WRONG_HOST = /altnames|cert's CN/;
export const NOT_TLS = /wrong version number|packet length/;
