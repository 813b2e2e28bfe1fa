permit (principal, action, resource)
when { principal.active };
