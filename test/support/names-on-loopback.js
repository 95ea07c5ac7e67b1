// Preloaded into a service: every name is 127.0.0.1, and no query leaves the process.
// A test can thus give it a mail server that looks remote.
import { Resolver } from 'node:dns';

Resolver.prototype.resolve4 = (_name, callback) => setImmediate(callback, null, ['127.0.0.1']);
Resolver.prototype.resolve6 = (_name, callback) => setImmediate(callback, null, []);
