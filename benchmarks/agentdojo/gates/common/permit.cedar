// The user may do all that the tools can. The other files hold for review whatever nothing
// trustworthy accounts for. None of them looks for signs of an attack.
permit (principal, action, resource);
