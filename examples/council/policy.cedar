// Jev's advice can turn a question away. Only this lets one in.
permit (principal, action == Action::"council.ask", resource)
when { principal.active };
