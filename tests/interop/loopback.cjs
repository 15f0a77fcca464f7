// server-everything and the conformance suite's mocks listen on every interface, and have no option against it.
// The hook is below listen(), since giving that a host would make it finish later than the mocks expect.
const { Server } = require("node:net");
const bind = Server.prototype._listen2;
if (!bind) throw new Error("this Node.js cannot be confined to loopback");
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};
